#include "base/utf8.h"
#include "tool/run.h"

/* One of `choices`, or the first of them if the member is absent, or NULL. */
static const char *choice_of(const json_t *entry, const char *key, const char *const choices[3])
{
    for (size_t i = 0; i < 3; i++)
        if (!json_get(entry, key) || json_member_is(entry, key, choices[i]))
            return choices[i];
    return NULL;
}

/* ACP's plan entry, or NULL. */
static json_t *entry_of(const json_t *given)
{
    const json_t *content =
        json_is_string(given) ? given
                              : json_get(given, json_get(given, "content") ? "content" : "step" /* Codex */);
    const char *status = choice_of(given, "status", (const char *[]){"pending", "in_progress", "completed"});
    const char *priority = choice_of(given, "priority", (const char *[]){"medium", "high", "low"});
    if (!status || !priority || utf8_is_blank(json_string_value(content), json_string_length(content)))
        return NULL;
    return json_pack("{s:O, s:s, s:s}", "content", content, "priority", priority, "status", status);
}

static void show(struct tool_run *run)
{
    json_auto_t *entries = json_array();
    size_t completed = 0;
    json_each(json_get(run->arguments, "entries"), i, given) {
        completed += json_member_is(given, "status", "completed");
        if (json_array_append_new(entries, entry_of(given)) != 0) {
            run_fail(run,
                     "Entry %zu needs `content`. Its `status` is pending, in_progress or completed, and its "
                     "`priority` high, medium or low. The plan was not changed.",
                     i + 1);
            return;
        }
    }
    run_finish_text(run,
                    json_textf("The plan is set: %zu of %zu completed.", completed, json_array_size(entries)),
                    false, json_pack("{s:O}", "entries", entries));
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, show);
}

const struct tool builtin_plan = {
    .name = "plan",
    .description = "Show the user your plan for a task of several steps, and keep it up to date. Each call "
                   "replaces the whole plan.",
    .parameters = {{"entries", PARAMETER_LIST, true, "The steps, in order",
                    "{\"type\":\"object\",\"properties\":{\"content\":{\"type\":\"string\"},"
                    "\"status\":{\"type\":\"string\",\"enum\":[\"pending\",\"in_progress\",\"completed\"]},"
                    "\"priority\":{\"type\":\"string\",\"enum\":[\"high\",\"medium\",\"low\"]}},"
                    "\"required\":[\"content\",\"status\"]}",
                    .aliases = "todos plan steps"}},
    .kind = "think",
    .verb = "Update the plan",
    .effect = EFFECT_NONE,
    .start = start,
};
