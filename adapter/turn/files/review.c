#include "turn/files/review.h"

#include "base/utf8.h"
#include "exchange/export/patch.h"
#include "message/message.h"
#include "turn/files/report.h"

/* An editor renders the whole reply at once. */
enum { SHOWN_BYTES = 128 * 1024 };

static void append_fenced(struct buf *out, const struct buf *patch)
{
    AUTO_FREE char *fence = content_fence_for(span_of_buf(patch));
    buf_printf(out, "%sdiff\n", fence);
    utf8_append_valid(out, patch->data, patch->length);
    buf_puts(out, fence);
}

bool review_append(struct buf *out, struct session *session, const char *cwd, const char *prompt_id,
                   struct error *err)
{
    CLEANUP(files_routes_free) struct file_routes routes = {0};
    AUTO_STRING_LIST struct string_list roots = files_roots(session, cwd);
    if (!files_review(session, cwd, prompt_id, &routes, err))
        return false;
    AUTO_BUF struct buf patch = {0};
    json_auto_t *unshown = json_array();
    bool is_full = false;
    for (size_t i = 0; i < routes.count; i++) {
        const struct file_route *route = &routes.items[i];
        const char *reason = patch_obstacle(route, roots.items[0]);
        const size_t length = patch.length;
        if (!reason && !is_full &&
            !patch_append(&patch, session_store(session), route, roots.items[0], PATCH_TO_READ, err))
            return false;
        is_full |= length > SHOWN_BYTES / 2;
        if (!reason && (patch.length > SHOWN_BYTES || (is_full && patch.length == length))) {
            buf_truncate(&patch, length);
            reason = "too much to show here; `stet sessions diff` prints all of it";
        }
        if (reason)
            json_array_append_new(unshown,
                                  json_pack("{s:o,s:s}", "path", json_text(route->path), "reason", reason));
    }
    if (patch.length)
        append_fenced(out, &patch);
    else
        buf_printf(out, "%s no change to show.", prompt_id ? "That turn has" : "This session has");
    report_append_list(out, "Also changed, but not shown:", unshown);
    return true;
}
