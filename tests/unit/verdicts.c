#include "verdicts.h"

#include "fake_host.h"

void verdicts_open(void)
{
    fake_open();
    fake.policy.mode = MODE_ASK;
}

const char *verdict_of(const char *tool, const char *subject)
{
    fake.policy.editor_terminal = true;
    const char *key = str_equal(tool, "shell") ? "command" : str_equal(tool, "fetch") ? "url" : "path";
    fake_call(tool, "{s:s, s:s*, s:s*}", key, subject, "content", str_equal(tool, "write") ? "x" : NULL,
              "pattern", *tool == 'g' ? "x" : NULL);
    if (fake.request)
        return json_get(fake.request, "always") ? "asks" : "asks each time";
    return str_starts(buf_text(&fake.events), "started") ? "free" : "denied";
}

void verdicts_expect(const char *expected, const char *tool, const char *const *subjects)
{
    for (; *subjects; subjects++) {
        const char *actual = verdict_of(tool, *subjects);
        cr_expect_str_eq(actual, expected, "%s %s in %s: %s, not %s", tool, *subjects,
                         mode_name(fake.policy.mode), actual, expected);
    }
}
