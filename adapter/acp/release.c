#include "acp/release.h"

#include <string.h>

struct orphan {
    struct rpc *editor;
    char session_id[];
};

void release_ignore_answer(void *ctx, const json_t *result, const json_t *error)
{
    (void)ctx, (void)result, (void)error;
}

void release_terminal(struct rpc *editor, const char *session_id, const char *terminal_id)
{
    if (terminal_id)
        rpc_request(editor, "terminal/release",
                    json_pack("{s:s,s:s}", "sessionId", session_id, "terminalId", terminal_id),
                    release_ignore_answer, NULL);
}

static void on_created(void *ctx, const json_t *result, const json_t *error)
{
    (void)error;
    const struct orphan *orphan = ctx;
    release_terminal(orphan->editor, orphan->session_id, json_get_string(result, "terminalId"));
}

void release_terminal_once_created(struct rpc *editor, int64_t request, const char *session_id)
{
    size_t size = strlen(session_id) + 1;
    struct orphan *orphan = xmalloc(sizeof *orphan + size);
    orphan->editor = editor;
    memcpy(orphan->session_id, session_id, size);
    rpc_hand_over(editor, request, on_created, orphan);
}
