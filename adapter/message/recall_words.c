/* The words that a message is remembered by, beyond its text as it stands. */
#include "message/message.h"
#include "message/words.h"

void words_for_recall(struct recall_words *zeroed, const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    if (message_role(message) != ROLE_TOOL)
        words_append_searchable(&text, message);
    zeroed->counts[RECALL_PROSE] = words_fold(&zeroed->columns[RECALL_PROSE], text.data, text.length);
}

int64_t words_count_recall(const struct recall_words *words)
{
    int64_t count = 0;
    for (size_t i = 0; i < RECALL_COLUMNS; i++)
        count += words->counts[i];
    return count;
}

void words_free_recall(struct recall_words *words)
{
    for (size_t i = 0; i < RECALL_COLUMNS; i++)
        buf_free(&words->columns[i]);
}
