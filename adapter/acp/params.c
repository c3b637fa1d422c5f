#include "acp/params.h"

#include <inttypes.h>

#include "message/message.h"
#include "workspace/wsl.h"

bool param_string(const json_t *params, const char *key, enum presence presence, const char **text,
                  struct error *err)
{
    const json_t *value = json_get(params, key);
    if (!value && presence == OPTIONAL)
        return true;
    *text = json_c_string(value);
    return *text || fail(err, ERR_INVALID, "`%s` must be a string%s.", key,
                         json_is_string(value) ? " without NUL" : "");
}

bool param_count(const json_t *params, const char *key, enum presence presence, int64_t least,
                 int64_t *number, struct error *err)
{
    const json_t *value = json_get(params, key);
    if (!value && presence == OPTIONAL)
        return true;
    return (json_to_int(value, number) && *number >= least) ||
           fail(err, ERR_INVALID, "`%s` must be a whole number from %" PRId64 " up.", key, least);
}

bool param_flag(const json_t *params, const char *key, bool *flag, struct error *err)
{
    const json_t *value = json_get(params, key);
    if (value)
        *flag = json_is_true(value);
    return !value || json_is_boolean(value) || fail(err, ERR_INVALID, "`%s` must be true or false.", key);
}

/* In place, so that a wrapped agent is given the same. */
static void translate_for_wsl(json_t *path)
{
    AUTO_FREE char *translated = wsl_translate(json_c_string(path));
    if (translated)
        json_string_set(path, translated);
}

bool param_path(const json_t *params, const char *key, enum presence presence, const char **path,
                struct error *err)
{
    if (!json_get(params, key) && presence == OPTIONAL)
        return true;
    translate_for_wsl(json_get(params, key));
    *path = json_get_string(params, key);
    return (*path && **path == '/') || fail(err, ERR_INVALID, "`%s` must be an absolute path.", key);
}

bool param_directories(const json_t *params, const json_t **directories, struct error *err)
{
    const json_t *list = json_get(params, "additionalDirectories");
    bool valid = !list || json_is_array(list);
    json_each(list, i, directory) {
        translate_for_wsl(directory);
        valid &= str_starts(json_c_string(directory), "/");
    }
    *directories = json_array_size(list) ? list : NULL;
    return valid || fail(err, ERR_INVALID, "`additionalDirectories` must be a list of absolute paths.");
}

static bool is_of_unknown_type(const json_t *block)
{
    const char *type = json_get_string(block, "type");
    return type && !str_is_listed(type, "text image audio resource_link resource");
}

bool param_prompt(const json_t *params, bool takes_any_block, struct error *err)
{
    const json_t *content = json_get(params, "prompt");
    if (!json_array_size(content))
        return fail(err, ERR_INVALID, "`prompt` must be a list of one or more content blocks.");
    json_each(content, i, block) {
        const char *problem = content_block_problem(block);
        if (problem && !(takes_any_block && is_of_unknown_type(block)))
            return fail(err, ERR_INVALID, "Block %zu of the prompt is wrong: %s.", i, problem);
    }
    return takes_any_block || !json_array_find(content, "type", "audio") ||
           fail(err, ERR_INVALID, "stet takes text, images and resources in a prompt, but not audio.");
}
