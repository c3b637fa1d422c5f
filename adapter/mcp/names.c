#include "mcp/names.h"

#include <string.h>

#include "base/digest.h"

enum { NAME_LIMIT = 64, PREFIX_LIMIT = 47, HASH_LENGTH = 8 };

struct name_form {
    const char *before, *after;
    size_t limit;
    bool is_server; /* "__" ends a server's part, so it can hold none, nor end in "_" */
};

const char **mcp_names_sorted(const json_t *object)
{
    json_auto_t *members = json_ref(object);
    const char **keys = xzalloc((json_object_size(object) + 1) * sizeof *keys);
    size_t count = 0;
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof *keys, str_compare_items);
    return keys;
}

static bool is_plain(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-';
}

/* The valid form of `name`, of at most `limit` bytes. */
static char *clean(const struct name_form *form, const char *name, size_t limit)
{
    struct buf out = {0};
    bool after_gap = false;
    for (const char *at = name; *at && out.length < limit; at++) {
        if (is_plain(*at))
            buf_putc(&out, *at);
        else if (!after_gap || (*at == '_' && !form->is_server))
            buf_putc(&out, '_');
        after_gap = !is_plain(*at);
    }
    if (form->is_server && after_gap)
        buf_truncate(&out, out.length - 1);
    return buf_take(&out);
}

static bool claim(const struct name_form *form, json_t *names, json_t *taken, const char *name,
                  const char *part)
{
    AUTO_FREE char *whole = xasprintf("%s%s%s", form->before, part, form->after);
    if (!*part || strlen(whole) > form->limit || json_get(taken, whole))
        return false;
    json_put(taken, whole, json_true());
    json_put(names, name, json_text(whole));
    return true;
}

static void claim_with_hash(const struct name_form *form, json_t *names, json_t *taken, const char *name)
{
    size_t room = form->limit - strlen(form->before) - strlen(form->after);
    AUTO_FREE char *stem = clean(form, name, room - HASH_LENGTH - 1);
    for (struct digest hash = digest_of(name, strlen(name));; hash = digest_of(hash.hex, strlen(hash.hex))) {
        AUTO_FREE char *part = xasprintf("%s_%.*s", stem, HASH_LENGTH, hash.hex);
        if (claim(form, names, taken, name, part))
            return;
    }
}

static json_t *assign(const struct name_form *form, const json_t *originals)
{
    json_t *names = json_object();
    json_auto_t *taken = json_object();
    AUTO_FREE const char **keys = mcp_names_sorted(originals);
    for (const char **key = keys; *key; key++) {
        AUTO_FREE char *part = clean(form, *key, SIZE_MAX);
        if (str_equal(part, *key))
            claim(form, names, taken, *key, part);
    }
    for (const char **key = keys; *key; key++) {
        AUTO_FREE char *part = clean(form, *key, SIZE_MAX);
        if (!json_get(names, *key) && !claim(form, names, taken, *key, part))
            claim_with_hash(form, names, taken, *key);
    }
    return names;
}

json_t *mcp_names_for_servers(const json_t *servers)
{
    return assign(
        &(struct name_form){.before = "mcp__", .after = "__", .limit = PREFIX_LIMIT, .is_server = true},
        servers);
}

json_t *mcp_names_for_tools(const char *prefix, const json_t *tools)
{
    return assign(&(struct name_form){.before = prefix, .after = "", .limit = NAME_LIMIT}, tools);
}

json_t *mcp_names_for_prompts(const char *prefix, const json_t *prompts)
{
    const char *server = prefix + strlen("mcp__");
    AUTO_FREE char *before = xasprintf("mcp:%.*s:", (int)(strlen(server) - strlen("__")), server);
    return mcp_names_for_tools(before, prompts);
}
