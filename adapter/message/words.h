/* Text as search sees it: words folded so that case and accents do not matter. In scripts that are
 * written without spaces each character is a word, and a phrase of them finds any longer one.
 * Folded text has a space after each word. It holds only letters, digits and symbols, so nothing in it can
 * be read as the syntax of a query. */
#pragma once
#include "base/json.h"

struct word_reader {
    const char *text;
    size_t length;
    size_t start, end; /* of the last word */
};

/* Appends the next word, folded. False at the end of the text. */
bool words_read(struct word_reader *r, struct buf *out);
/* Appends all the words of `text`, folded, and returns how many. */
int64_t words_fold(struct buf *out, const char *text, size_t length);
/* Goes on to the next word that may be a name with parts. False if none is left. */
bool words_find_name(struct word_reader *r);
/* If the last word is a name such as getUserProfile, appends its parts, folded. */
bool words_append_parts(struct buf *out, const struct word_reader *r);
/* Whether folded text starts with a character of a script without spaces. */
bool words_is_by_itself(const char *folded);

/* Splits what a user typed into runs: what stands in double quotes, and else what stands between spaces,
 * such as a file name. A run may have no words. */
struct query_reader {
    const char *text;
    size_t length;
    struct word_reader run;
    bool is_quoted; /* the run */
    /* The rest is private. */
    size_t next;
    bool is_in_quotes;
};
bool words_next_run(struct query_reader *r);

/* The index forgets a message by being given its words again, so the way that these are made is part of the
 * store's format. */

/* Appends the text of a prompt, a reply or a tool's output, if the user can see it. */
void words_append_searchable(struct buf *out, const json_t *message);

/* What else a message is remembered by, folded. The parts of names follow the words that they come from. */
enum recall_column {
    RECALL_PROSE, /* what a person or a model wrote */
    RECALL_CALLS, /* the strings in the arguments of calls, and the lines that diffs change */
    RECALL_PARTS, /* of the names in a tool's output, whose words are only in the other index */
    RECALL_FILES, /* the name of each file that it changed */
    RECALL_COLUMNS,
};
struct recall_words {
    struct buf columns[RECALL_COLUMNS];
    int64_t counts[RECALL_COLUMNS];
    int64_t time; /* its createdAt */
    bool has_time;
};
void words_for_recall(struct recall_words *zeroed, const json_t *message);
int64_t words_count_recall(const struct recall_words *words);
void words_free_recall(struct recall_words *words);
