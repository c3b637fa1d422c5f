#include "fake_host.h"

#include <sys/stat.h>

#include "base/delay.h"
#include "base/file.h"
#include "base/utf8.h"
#include "scratch.h"

struct fake_host fake;

static struct tool_run *running;
static struct buf disk;
static struct {
    struct delay delay;
    tool_answer_fn *fn;
    json_t *value;
} pending;

static void note(const char *event)
{
    buf_printf(&fake.events, "%s%s", fake.events.length ? " " : "", event);
}

static void hold(json_t **slot, json_t *value)
{
    json_decref(*slot);
    *slot = value;
}

static void give_answer(void *ctx)
{
    (void)ctx;
    json_auto_t *value = pending.value;
    struct error err;
    error_set(&err, ERR_AGENT, "%s", fake.failure ? fake.failure : "It went wrong.");
    pending.fn(running, value, value ? NULL : &err);
}

static void answer_later(const char *event, tool_answer_fn *fn, json_t *value)
{
    cr_assert_not(delay_is_waiting(&pending.delay), "a run has one question open at a time");
    note(event);
    pending.fn = fn;
    pending.value = value;
    delay_start(&pending.delay, EV_DEFAULT, 0, give_answer, NULL);
}

static struct tool_policy policy(void *ctx)
{
    (void)ctx;
    return fake.policy;
}

static void started(void *ctx, const json_t *display)
{
    (void)ctx, (void)display;
    note("started");
}

static void output(void *ctx, const char *text, size_t length)
{
    (void)ctx;
    cr_assert(utf8_is_valid(text, length));
    buf_add(&fake.live, text, length);
    if (fake.abort_on_output) {
        tool_abort(running);
        running = NULL;
    }
}

static void done(void *ctx, const json_t *result)
{
    (void)ctx;
    note("done");
    hold(&fake.result, json_ref(result));
    running = NULL;
}

static void ask_permission(void *ctx, const json_t *request, tool_answer_fn *answer)
{
    (void)ctx;
    hold(&fake.request, json_ref(request));
    if (fake.while_asking)
        fake.while_asking();
    answer_later("ask", answer,
                 fake.answer                 ? fake_json(fake.answer)
                 : fake.user == USER_IS_GONE ? NULL
                                             : json_boolean(fake.user == USER_ALLOWS));
}

static void read_buffer(void *ctx, const char *path, tool_answer_fn *answer)
{
    (void)ctx, (void)path;
    answer_later("read", answer, json_text(fake.buffer));
}

static void write_buffer(void *ctx, const char *path, const json_t *text, tool_answer_fn *answer)
{
    (void)ctx;
    struct error err;
    const char *saved = fake.formatted ? fake.formatted : json_string_value(text);
    hold(&fake.written, json_ref(text));
    cr_assert(fake.editor_write_fails || file_replace(path, saved, strlen(saved), 0600, &err));
    answer_later("write", answer, fake.editor_write_fails ? NULL : json_true());
}

static void run_in_terminal(void *ctx, const json_t *argv, const char *cwd, double timeout_seconds,
                            tool_answer_fn *answer)
{
    (void)ctx, (void)cwd, (void)timeout_seconds;
    const char *text = fake.terminal_answer;
    hold(&fake.argv, json_ref(argv));
    answer_later("terminal", answer, text ? json_parse(text, strlen(text), NULL) : NULL);
}

static void keep_file(void *ctx, const char *path, struct file_state before, struct file_state after,
                      tool_answer_fn *answer)
{
    (void)ctx, (void)path;
    hold(&fake.kept_before, before.bytes ? json_textn(before.bytes, before.length) : NULL);
    hold(&fake.kept_after, after.bytes ? json_textn(after.bytes, after.length) : NULL);
    answer_later("keep", answer, fake.keep_fails ? NULL : json_true());
}

static void notify(void *ctx, const char *text)
{
    (void)ctx, (void)text;
}

static void set_mode(void *ctx, enum mode mode, tool_answer_fn *answer)
{
    (void)ctx;
    fake.policy.mode = mode;
    answer_later("mode", answer, json_true());
}

static void search_history(void *ctx, const char *query, bool everywhere, tool_answer_fn *answer)
{
    (void)ctx;
    answer_later("search", answer, json_textf("%s %d", query, everywhere));
}

/* The session "far" is of another workspace. */
static void read_history(void *ctx, const json_t *place, bool everywhere, tool_answer_fn *answer)
{
    (void)ctx;
    const bool is_out_of_reach = json_member_is(place, "session_id", "far") && !everywhere;
    answer_later("history", answer, is_out_of_reach ? json_false() : json_ref(json_get(place, "session_id")));
}

static void react(void *ctx, const char *emoji, const char *message_id, tool_answer_fn *answer)
{
    (void)ctx;
    answer_later("react", answer, json_textf("%s %s", emoji, message_id ? message_id : "latest"));
}

static void delegate(void *ctx, const char *task, bool background, tool_answer_fn *answer)
{
    (void)ctx;
    answer_later("delegate", answer, json_textf("%s %d", task, background));
}

void fake_open(void)
{
    cr_assert_eq(mkdir(scratch_path("work"), 0700), 0);
    setenv("HOME", scratch_path("home"), 1);
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("XDG_CACHE_HOME");
    fake.config.dir = xstrdup(scratch_path("settings"));
    fake.config.permissions = json_pack("{s:[], s:[]}", "allow", "deny");
    fake.policy.mode = MODE_AUTO;
    json_auto_t *directories = json_pack("[s]", scratch_path("more"));
    json_auto_t *readable = json_pack("[s]", scratch_path("settings/skills"));
    fake.toolbox = toolbox_new(&(struct toolbox_options){.loop = EV_DEFAULT,
                                                         .config = &fake.config,
                                                         .session_id = "session",
                                                         .cwd = scratch_path("work"),
                                                         .directories = directories,
                                                         .readable_folders = readable});
}

void fake_close(void)
{
    toolbox_free(fake.toolbox);
    json_t *held[] = {fake.config.permissions, fake.request,   fake.result, fake.argv, fake.written,
                      fake.kept_before,        fake.kept_after};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        json_decref(held[i]);
    free(fake.config.dir);
    buf_free(&fake.events);
    buf_free(&fake.live);
    buf_free(&disk);
    fake = (struct fake_host){0};
    scratch_remove();
}

void fake_add_rule(const char *kind, const char *rule)
{
    json_array_append_new(json_get(fake.config.permissions, kind), json_string(rule));
}

const char *fake_call_raw(const char *name, const char *arguments)
{
    static const struct tool_host host = {.policy = policy,
                                          .notify = notify,
                                          .started = started,
                                          .output = output,
                                          .done = done,
                                          .ask_permission = ask_permission,
                                          .read_buffer = read_buffer,
                                          .write_buffer = write_buffer,
                                          .run_in_terminal = run_in_terminal,
                                          .keep_file = keep_file,
                                          .set_mode = set_mode,
                                          .search_history = search_history,
                                          .read_history = read_history,
                                          .react = react,
                                          .delegate = delegate};
    buf_clear(&fake.events);
    buf_clear(&fake.live);
    hold(&fake.request, NULL);
    hold(&fake.result, NULL);
    json_auto_t *call = json_pack("{s:s, s:s}", "name", name, "arguments", arguments);
    running = tool_start(fake.toolbox, call, &host, NULL);
    expect_events("");
    while (running)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    const char *text = json_string_value(fake_dig(fake.result, "content.0.text"));
    return text ? text : "";
}

const char *fake_call(const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    json_auto_t *arguments = json_vpack_ex(NULL, 0, format, values);
    va_end(values);
    cr_assert_not_null(arguments);
    AUTO_FREE char *text = json_encode(arguments);
    return fake_call_raw(name, text);
}

json_t *fake_json(const char *text)
{
    AUTO_FREE char *json = xstrdup(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    return json_parse(json, strlen(json), NULL);
}

const char *fake_call_json(const char *name, const char *arguments)
{
    return fake_call(name, "o", fake_json(arguments));
}

bool fake_failed(void)
{
    return json_get_bool(fake.result, "isError");
}

json_t *fake_dig(const json_t *value, const char *path)
{
    AUTO_FREE char *keys = xstrdup(path);
    for (char *rest = keys, *key; (key = strsep(&rest, "."));)
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10)) : json_get(value, key);
    return (json_t *)value;
}

const char *fake_disk(const char *name)
{
    struct error err;
    buf_clear(&disk);
    return file_read(scratch_path(name), SIZE_MAX, &disk, &err) ? buf_text(&disk) : "(missing)";
}

size_t fake_random(size_t count)
{
    static unsigned short seed[3] = {1, 2, 3};
    return (size_t)nrand48(seed) % count;
}

void fake_random_text(struct buf *out, const char *const *pieces, size_t count, size_t most)
{
    for (size_t left = fake_random(most + 1); left; left--)
        buf_puts(out, pieces[fake_random(count)]);
}

void fake_expect_has(const char *text, const char *part)
{
    cr_expect_not_null(strstr(text, part), "\"%s\" is not in \"%.600s\"", part, text);
}
