#include "config/project_rules.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "config/jsonc.h"

static const char schema[] =
    "{\"type\": \"object\", \"additionalProperties\": {\"type\": \"object\", \"properties\": "
    "{\"allow\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}}}, "
    "\"additionalProperties\": false}}";

static char *file_of(const struct config *config)
{
    return xasprintf("%s/rules.json", config->dir);
}

json_t *project_rules_read(const struct config *config, struct error *err)
{
    AUTO_FREE char *file = file_of(config);
    bool is_absent = access(file, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
    return is_absent ? json_object() : jsonc_read(file, schema, err);
}

static bool has_rule(const json_t *rules, const json_t *wanted)
{
    json_each(rules, i, rule)
        if (json_equal(rule, wanted))
            return true;
    return false;
}

/* Adds `added`; without that it removes. */
static bool change(const struct config *config, const char *project, const json_t *added, const char *removed,
                   struct error *err)
{
    AUTO_FREE char *file = file_of(config);
    if (!file_make_parents(file, 0700, err))
        return false;
    /* Another editor may be doing the same, and holds the lock only for as long. */
    CLEANUP(fd_close) int lock = open(config->dir, O_RDONLY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    json_auto_t *all = project_rules_read(config, err), *kept = json_array(), *changes = json_object();
    if (!all)
        return false;
    const json_t *old = json_get(json_get(all, project), "allow");
    AUTO_FREE char *as_command = removed ? xasprintf("shell(%s)", removed) : NULL;
    json_each(old, i, rule)
        if (added || (removed && !str_equal(json_string_value(rule), removed) &&
                      !str_equal(json_string_value(rule), as_command)))
            json_array_append(kept, rule);
    json_each(added, i, rule)
        if (!has_rule(kept, rule))
            json_array_append(kept, rule);
    if (!added && json_array_size(kept) == json_array_size(old))
        return fail(err, ERR_INVALID, "%s has no rule%s%s.", project, removed ? " " : "s",
                    removed ? removed : "");
    if (json_object_set_new(changes, project,
                            json_array_size(kept) ? json_pack("{s:O}", "allow", kept) : json_null()) != 0)
        return fail(err, ERR_INVALID, "The name of the folder %s is not UTF-8.", project);
    return jsonc_update(file, changes, err);
}

bool project_rules_add(const struct config *config, const char *project, const json_t *rules,
                       struct error *err)
{
    return change(config, project, rules, NULL, err);
}

bool project_rules_remove(const struct config *config, const char *project, const char *rule,
                          struct error *err)
{
    return change(config, project, NULL, rule, err);
}
