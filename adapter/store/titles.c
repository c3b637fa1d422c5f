#include "store/titles.h"

#include <string.h>

#include "message/message.h"
#include "store/rows.h"

/* The first prompt of a recent session whose title starts as `title` does, or NULL. */
static json_t *find_similar_prompt(struct store *store, const char *id, const char *cwd, const char *title)
{
    struct error ignored;
    struct txn txn = txn_begin(store, TXN_READ, &ignored);
    const int64_t session =
        txn_int(&txn,
                "SELECT key FROM (SELECT key, id, title FROM sessions WHERE cwd = ?1 ORDER BY updated_at "
                "DESC LIMIT 500)"
                " WHERE id != ?2 AND substr(CAST(title AS BLOB), 1, ?4) = substr(CAST(?3 AS BLOB), 1, ?4)",
                "sssi", cwd, id, title, (int64_t)MESSAGE_TITLE_SHARED_BYTES);
    const int64_t message =
        txn_int(&txn,
                "SELECT e.message FROM entries e CROSS JOIN messages m ON m.key = e.message WHERE e.session "
                "= ? AND e.position < 16"
                " AND m.role = 'user' AND m.audience IS NOT 'assistant' ORDER BY e.position",
                "i", session);
    return txn_end_with(&txn, message < 0 ? NULL : body_read_by_key(&txn, message));
}

char *store_choose_title(struct store *store, const char *id, const char *cwd, const json_t *prompt)
{
    AUTO_FREE char *plain = message_title(prompt);
    const bool is_long = plain && strlen(plain) > MESSAGE_TITLE_SHARED_BYTES;
    json_auto_t *similar = is_long ? find_similar_prompt(store, id, cwd, plain) : NULL;
    return similar ? message_title_beside(prompt, similar) : xstrdup(plain);
}
