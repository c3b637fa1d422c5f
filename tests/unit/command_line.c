#include "command_line.h"

#include <glob.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "varied_store.h"

const char *out, *errors;

void command_line_start(void)
{
    sample_open();
    cr_assert_eq(chdir(scratch_dir()), 0);
    setenv("STET", STET_BINARY, 1);
    setenv("STET_DB", sample_path(), 1);
    setenv("XDG_CONFIG_HOME", scratch_path("config"), 1);
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
}

const char *text_in(const char *name)
{
    AUTO_BUF struct buf bytes = bytes_of(scratch_path(name));
    return pooled_text("%s", buf_text(&bytes));
}

FILE *launch(const char *script)
{
    const char *line = pooled_text("stet() { \"$STET\" \"$@\"; }; { %s; } </dev/null >out 2>errors", script);
    return popen(line, "r");
}

int await(FILE *process)
{
    int status = pclose(process);
    out = text_in("out");
    errors = text_in("errors");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

const char *succeed(const char *script)
{
    cr_assert_eq(await(launch(script)), 0, "%s: %s", script, errors);
    return out;
}

void expect_in(const char *text, const char *part)
{
    cr_expect(strstr(text, part), "no '%s' in: %s", part, text);
}

void expect_refusal(const char *script, int code, const char *says)
{
    int status = await(launch(script));
    cr_expect(status == code && strstr(errors, says), "%s exited with %d and said: %s", script, status,
              errors);
}

json_t *objects_of(const char *script)
{
    json_t *objects = pooled(json_array());
    for (const char *line = succeed(script); *line; line += strcspn(line, "\n") + 1)
        cr_assert_eq(json_array_append_new(objects, json_parse(line, strcspn(line, "\n"), NULL)), 0, "%s",
                     line);
    return objects;
}

void add_session(struct session_info seed, int days_ago, const char *words)
{
    seed.cwd = seed.cwd ? seed.cwd : "/work";
    seed.agent = seed.agent ? seed.agent : "stet";
    must(store_create_session(the.store, &seed, &the.err));
    CLEANUP(session_info_free) struct session_info info = {.id = xstrdup(seed.id)};
    struct replacement change = {
        .tail = chat_of(words), .cause = "test", .time = clock_now() - days_ago * DAY};
    must(pooled(store_replace_messages(the.store, &info, &change, &the.err)));
}

size_t count_files(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}
