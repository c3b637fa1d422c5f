#include "agent/situation.h"

#include <time.h>

#include "agent/choices.h"

static const char how_to_plan[] = "Answer a question as usual. For a change, first study the code, and ask "
                                  "about what only the user can decide. "
                                  "Then give a short plan in your reply: the files, the steps, the risks and "
                                  "how you will check it. In the same "
                                  "reply call propose_plan, if you have it.\n";

json_t *situation_now(const struct conversation *c)
{
    char date[16];
    struct tm local;
    strftime(date, sizeof date, "%Y-%m-%d", localtime_r(&(time_t){time(NULL)}, &local));
    enum mode mode = choices_mode(c->choices);
    return json_pack("{s:s,s:o,s:o,s:s}", "date", date, "cwd", json_text(runner_cwd(c->runner)),
                     "directories", c->directories ? json_ref(c->directories) : json_array(), "mode",
                     mode_name(mode));
}

static bool differs(const json_t *told, const json_t *now, const char *key)
{
    return !json_equal(json_get(told, key), json_get(now, key));
}

void situation_append_changes(struct buf *out, const json_t *told, const json_t *now)
{
    if (differs(told, now, "date"))
        buf_printf(out, "Today is %s.\n", json_get_string(now, "date"));
    if (differs(told, now, "cwd") || differs(told, now, "directories")) {
        buf_printf(out, "The working directory is %s\n", json_get_string(now, "cwd"));
        json_each(json_get(now, "directories"), i, directory)
            buf_printf(out, "The workspace also holds %s\n", json_string_value(directory));
    }
    enum mode mode;
    if (differs(told, now, "mode") && mode_parse(json_get_string(now, "mode"), &mode))
        buf_printf(out, "The permission mode is \"%s\": %s\n%s", mode_name(mode), choices_describe_mode(mode),
                   mode == MODE_PLAN ? how_to_plan : "");
}
