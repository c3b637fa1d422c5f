/* The first line is stored as a prompt, and every line is a query. No text is taken for syntax, a prompt is
 * found by its own words, and a delete leaves the indexes sound. */
#include "store/search/search.h"

#include <string.h>

#include "base/utf8.h"
#include "fuzz.h"
#include "message/message.h"
#include "message/words.h"

enum { MOST_QUERIES = 6, LONGEST_QUERY = 4096 };

static json_t *search(struct store *store, const json_t *text, enum search_match match)
{
    struct error err;
    const struct search_query query = {
        .text = json_string_value(text), .length = json_string_length(text), .limit = 5, .match = match};
    json_t *hits = store_search(store, &query, &err);
    require_or_show(hits || err.kind != ERR_STORAGE, err.text);
    json_each(hits, i, hit) {
        const struct span snippet = bytes_of(json_get(hit, "snippet"));
        require(snippet.start && !memchr(snippet.start, '\n', snippet.length));
        size_t last_end = 0;
        json_each(json_get(hit, "highlights"), j, range) {
            const size_t start = (size_t)json_integer_value(json_array_get(range, 0)),
                         end = (size_t)json_integer_value(json_array_get(range, 1));
            require(last_end <= start && start < end && end <= snippet.length);
            require(utf8_is_valid(snippet.start + start, end - start));
            last_end = end;
        }
    }
    return hits;
}

static bool can_be_found(const json_t *text)
{
    AUTO_BUF struct buf words = {0};
    return json_string_length(text) <= LONGEST_QUERY &&
           words_fold(&words, json_string_value(text), json_string_length(text));
}

static void run(struct span input)
{
    struct span line;
    if (!take_line(&input, &line))
        return;
    json_auto_t *prompt = json_textn(line.start, line.length);
    json_auto_t *tail = json_pack("[{s:s,s:O},{s:s,s:s}]", "role", "user", "content", prompt, "role",
                                  "assistant", "content", "getUserProfile migrated to PostgreSQL. 数据库");
    struct store *store = work_open_store(work_store("stet.db"));
    work_save_session(store, "s", tail);
    for (enum search_match match = MATCH_ALL; match <= MATCH_BEST; match++) {
        json_auto_t *hits = search(store, prompt, match);
        require(!can_be_found(prompt) || json_array_find(hits, "role", "user"));
    }
    for (int i = 0; i < MOST_QUERIES && take_line(&input, &line); i++) {
        json_auto_t *query = json_textn(line.start, line.length);
        json_auto_t *all = search(store, query, MATCH_ALL), *best = search(store, query, MATCH_BEST);
        require(!json_array_size(all) || json_array_size(best));
    }
    struct error err;
    require_or_show(store_delete_session(store, "s", &err), err.text);
    require_sound_store(store);
    store_close(store);
}

FUZZ_TARGET(search, .run = run, .quick_runs = 30)
