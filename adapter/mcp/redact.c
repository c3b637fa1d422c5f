#include "mcp/redact.h"

#include <string.h>
#include <unistd.h>

#include "base/secret.h"
#include "base/utf8.h"

enum { SHORTEST_IN_DIAGNOSTIC = 4, SHORTEST_IN_RESULT = 12, DIAGNOSTIC_LIMIT = 500 };

/* Each value, and then each of its words: a server may repeat a token without its "Bearer", and a log
 * holds a private key line by line. */
static json_t *values_to_hide(const struct mcp_spec *spec, size_t shortest, bool spare_paths)
{
    json_t *hidden = json_array(), *member;
    const char *name;
    json_object_foreach((json_t *)spec->values, name, member) {
        const char *value = json_c_string(member);
        if (!value || strlen(value) < shortest || (spare_paths && *value == '/' && access(value, F_OK) == 0))
            continue;
        json_array_append(hidden, member);
        for (const char *word = value; *word; word += strspn(word, " \t\r\n")) {
            size_t length = strcspn(word, " \t\r\n");
            if (length >= shortest && length < json_string_length(member))
                json_array_append_new(hidden, json_textn(word, length));
            word += length;
        }
    }
    return hidden;
}

static void hide(struct buf *text, const json_t *hidden)
{
    json_each(hidden, i, value)
        secret_redact_value(text, json_string_value(value), json_string_length(value));
    secret_redact(text);
}

void mcp_redact_diagnostic(struct buf *out, const struct mcp_spec *spec, const char *text, size_t length)
{
    json_auto_t *hidden = values_to_hide(spec, SHORTEST_IN_DIAGNOSTIC, false);
    AUTO_BUF struct buf copy = {0};
    buf_add(&copy, text, length);
    hide(&copy, hidden);
    utf8_append_line(out, buf_text(&copy), copy.length, DIAGNOSTIC_LIMIT);
}

static json_t *copy_hiding(const json_t *value, const json_t *hidden)
{
    if (json_is_string(value)) {
        AUTO_BUF struct buf text = {0};
        buf_add_json_text(&text, value);
        hide(&text, hidden);
        return json_text_of(&text);
    }
    json_t *copy = json_is_array(value) || json_is_object(value) ? json_shallow_copy(value) : json_ref(value);
    json_each(copy, i, item)
        json_array_set_new(copy, i, copy_hiding(item, hidden));
    for (void *at = json_object_iter(copy); at; at = json_object_iter_next(copy, at))
        json_object_iter_set_new(copy, at, copy_hiding(json_object_iter_value(at), hidden));
    return copy;
}

json_t *mcp_redact_json(const struct mcp_spec *spec, const json_t *value)
{
    json_auto_t *hidden = values_to_hide(spec, SHORTEST_IN_RESULT, true);
    return copy_hiding(value, hidden);
}
