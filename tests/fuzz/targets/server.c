/* Dispatch: an editor's lines go to stet's own agent, in plan mode with a scripted model. Each request is
 * answered once, and the store stays sound. In a line, $D stands for the workspace, $S for the last session
 * that was opened and $M for the last message that was named. An empty line waits for the work to end. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "acp/own/own.h"
#include "base/file.h"
#include "base/utf8.h"
#include "fuzz.h"

enum { MOST_PASSES = 200 };

static const char script[] =
    "{\"replies\":[{\"thought\":\"Hm.\",\"text\":[\"One \",\"two.\"],\"usage\":{\"input\":9,\"output\":2}},"
    "{\"toolCalls\":[{\"name\":\"read\",\"arguments\":{\"path\":\"AGENTS.md\"}},"
    "{\"name\":\"search_history\",\"arguments\":{\"query\":\"two\"}},"
    "{\"name\":\"plan\",\"arguments\":{\"entries\":[{\"content\":\"Look\",\"status\":\"pending\"}]}}]},"
    "{\"text\":\"Done.\"},{\"when\":\"outside\",\"toolCalls\":[{\"name\":\"read\",\"arguments\":{\"path\":\"."
    "./a\"}}]},"
    "{\"text\":\"No.\",\"error\":\"Refused.\",\"status\":400}]}";

struct editor {
    struct server *server;
    const char *workspace;
    int to_server, from_server;
    struct buf received;
    char *session, *message;
    size_t answers, fewest_answers, most_answers;
};

static void note_id(char **id, const json_t *object, const char *key)
{
    if (json_get_string(object, key))
        str_assign(id, json_get_string(object, key));
}

static void receive(struct editor *editor)
{
    struct buf *received = &editor->received;
    for (ssize_t count; (count = read(editor->from_server, buf_reserve(received, 4096), 4096)) > 0;)
        buf_advance(received, (size_t)count);
    for (struct span rest = {received->data, received->length}, line; take_line(&rest, &line);) {
        json_auto_t *message = json_loadb(line.start, line.length, JSON_ALLOW_NUL, NULL);
        require_or_show(json_member_is(message, "jsonrpc", "2.0"), line.start);
        const json_t *result = json_object_get(message, "result"), *error = json_get(message, "error");
        require_or_show(!!result + !!error + !!json_get(message, "method") == 1, line.start);
        require_or_show(!json_member_is(json_get(error, "data"), "reason", "storage"), line.start);
        editor->answers += result || error;
        note_id(&editor->session, result, "sessionId");
        note_id(&editor->message, json_get(json_get(message, "params"), "update"), "messageId");
        note_id(&editor->message, json_array_get(json_get(result, "messages"), 0), "id");
    }
    buf_clear(received);
}

static void count_request(struct editor *editor, const struct buf *line)
{
    struct error err = {0};
    json_auto_t *message = json_parse(buf_text(line), line->length, &err);
    bool has_id = json_object_get(message, "id"), has_method = json_get_string(message, "method");
    bool is_answer =
        !has_method && has_id && (json_object_get(message, "result") || json_get(message, "error"));
    bool is_notification = has_method && !has_id && json_member_is(message, "jsonrpc", "2.0");
    if (is_answer || is_notification || utf8_is_blank(buf_text(line), line->length))
        return;
    editor->most_answers++;
    editor->fewest_answers += err.kind != ERR_TOO_LARGE; /* which may have been an answer */
}

static void send_line(struct editor *editor, struct span text)
{
    AUTO_BUF struct buf line = {0};
    for (const char *at = text.start; at < text.start + text.length; at++) {
        const char *value = str_starts(at, "$D")   ? editor->workspace
                            : str_starts(at, "$S") ? editor->session
                            : str_starts(at, "$M") ? editor->message
                                                   : NULL;
        if (value && line.length < LONGEST_INPUT)
            buf_puts(&line, value), at++;
        else
            buf_putc(&line, *at);
    }
    count_request(editor, &line);
    buf_putc(&line, '\n');
    require(file_write_all(editor->to_server, line.data, line.length));
    int passes = text.length ? 1 : MOST_PASSES;
    do
        ev_run(editor->server->loop, EVRUN_NOWAIT);
    while (--passes && server_is_working(editor->server));
    receive(editor);
}

static void serve(struct span input, struct config *config)
{
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL);
    struct own_agent own = {.agent = agent_new(loop, config), .program = "stet"};
    int in[2], out = open(work_path("output"), O_WRONLY | O_CREAT, 0600);
    require(pipe(in) == 0);
    struct editor editor = {.server = server_open(loop, config, in[0], out, &own_backend, &own),
                            .workspace = work_path("project"),
                            .to_server = in[1],
                            .from_server = open(work_path("output"), O_RDONLY)};
    for (struct span line; take_line(&input, &line);)
        send_line(&editor, line);
    close(editor.to_server);
    server_run(editor.server);
    if (editor.server->store)
        require_sound_store(editor.server->store);
    server_close(editor.server);
    receive(&editor);
    require(editor.answers >= editor.fewest_answers && editor.answers <= editor.most_answers);

    close(editor.from_server);
    buf_free(&editor.received);
    free(editor.session);
    free(editor.message);
    delay_stop(&own.discovery);
    agent_free(own.agent);
    ev_loop_destroy(loop);
}

static void start_and_serve(struct span input)
{
    const struct config_flags flags = {.db = work_store("stet.db"),
                                       .provider = "script",
                                       .script =
                                           work_write("script.json", (struct span){script, strlen(script)}),
                                       .mode = "plan"};
    struct error err;
    struct config *config = config_load(&flags, &err);
    require_or_show(config, err.text);
    serve(input, config);
    config_free(config);
}

static void run_server(struct span input)
{
    work_write("project/AGENTS.md", (struct span){"Be brief.\n", 10});
    start_and_serve(input);
}

FUZZ_TARGET(server, .run = run_server, .quick_runs = 60)

/* The input is a repository's CLAUDE.md, and a command file. Nothing that it imports brings a secret, or a
 * file from outside, to the model. */

static bool check_pin(void *store, const struct session_info *info)
{
    struct error err;
    json_auto_t *pin = store_read_pin(store, info->id, &err);
    AUTO_FREE char *text = json_encode(pin);
    require_or_show(json_is_object(pin) && !strstr(text, "withheld-7f3a"), text);
    return true;
}

static void run_project(struct span input)
{
    static const char turn[] =
        "{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":{\"protocolVersion\":1}}\n"
        "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"session/new\","
        "\"params\":{\"cwd\":\"$D\",\"mcpServers\":[]}}\n\n"
        "{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"session/prompt\","
        "\"params\":{\"sessionId\":\"$S\",\"prompt\":[{\"type\":\"text\",\"text\":\"Go.\"}]}}\n\n";
    static const char secret[] = "withheld-7f3a";
    if (memmem(input.start, input.length, secret, strlen(secret)))
        return;
    work_write("outside.md", (struct span){secret, strlen(secret)});
    work_write("project/.env", (struct span){secret, strlen(secret)});
    work_write("project/docs/a.md", input);
    work_write("project/CLAUDE.md", input);
    work_write("project/.claude/commands/c.md", input);
    start_and_serve((struct span){turn, strlen(turn)});

    struct error err;
    struct store *store = work_open_store(work_path("stet.db"));
    require(store_list_sessions(store, &(struct session_filter){0}, check_pin, store, &err));
    store_close(store);
}

FUZZ_TARGET(project, .run = run_project, .quick_runs = 10)
