#include "mcp/headers.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "mcp/schema.h"

static const char MARK[] = "x-mcp-header";

bool mcp_headers_is_token(const char *text)
{
    static const char allowed[] = "!#$%&'*+-.^_`|~0123456789"
                                  "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    return text && *text && !text[strspn(text, allowed)];
}

static bool needs_encoding(const struct buf *value)
{
    const char *text = buf_text(value);
    size_t length = value->length;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || (unsigned char)text[i] > '~')
            return true;
    if (length && (text[0] == ' ' || text[length - 1] == ' '))
        return true;
    return str_starts(text, "=?base64?") && str_equal(text + length - 2, "?=");
}

static void add_header(json_t *lines, const char *prefix, const char *name, const json_t *value)
{
    AUTO_BUF struct buf text = {0};
    int64_t number;
    if (json_is_string(value))
        buf_add_json_text(&text, value);
    else if (json_to_int(value, &number))
        buf_printf(&text, "%" PRId64, number);
    else if (json_is_boolean(value))
        buf_puts(&text, json_is_true(value) ? "true" : "false");
    else
        return;

    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "%s%s: ", prefix, name);
    if (needs_encoding(&text)) {
        buf_puts(&line, "=?base64?");
        base64_append(&line, text.data, text.length);
        buf_puts(&line, "?=");
    } else {
        buf_puts(&line, buf_text(&text));
    }
    json_array_append_new(lines, json_text_of(&line));
}

void mcp_headers_add_standard(json_t *lines, const json_t *message)
{
    const json_t *params = json_get(message, "params");
    add_header(lines, "Mcp-", "Method", json_get(message, "method"));
    add_header(lines, "Mcp-", "Name",
               json_get(params, json_member_is(message, "method", "resources/read") ? "uri" : "name"));
}

void mcp_headers_add_arguments(json_t *lines, const json_t *schema, const json_t *arguments)
{
    const char *key;
    json_t *property;
    json_object_foreach(json_get(schema, "properties"), key, property) {
        const char *mark = json_get_string(property, MARK);
        if (mark)
            add_header(lines, "Mcp-Param-", mark, json_get(arguments, key));
        mcp_headers_add_arguments(lines, property, json_get(arguments, key));
    }
}

static bool has_header_type(const json_t *schema)
{
    return json_member_is(schema, "type", "string") || json_member_is(schema, "type", "integer") ||
           json_member_is(schema, "type", "boolean");
}

/* Collects the names, in lower case, of the marks that stand where a mark may. */
static void collect_valid_marks(const json_t *schema, json_t *names)
{
    const char *key;
    json_t *property;
    json_object_foreach(json_get(schema, "properties"), key, property) {
        AUTO_FREE char *mark = xstrdup(json_get_string(property, MARK));
        if (mcp_headers_is_token(mark) && has_header_type(property)) {
            for (char *at = mark; *at; at++)
                *at = (char)tolower((unsigned char)*at);
            json_put(names, mark, json_true());
        }
        collect_valid_marks(property, names);
    }
}

static void count_mark(json_t *schema, void *count)
{
    *(size_t *)count += json_object_get(schema, MARK) != NULL;
}

bool mcp_headers_check_marks(const json_t *schema)
{
    json_auto_t *valid = json_object();
    json_auto_t *root = json_ref(schema);
    collect_valid_marks(schema, valid);
    size_t all = 0;
    mcp_schema_walk(root, count_mark, &all);
    return all == json_object_size(valid);
}
