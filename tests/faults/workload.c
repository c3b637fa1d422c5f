#include "workload.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "exchange/import/merge.h"
#include "session/files.h"
#include "store/search/search.h"

static bool create_store(void)
{
    the.store = store_open(sample_path(), 0, &the.err);
    return the.store != NULL;
}

static bool create_session(void)
{
    the.session =
        session_create(the.store, &(struct session_info){.id = "s", .cwd = "/", .agent = "stet"}, &the.err);
    return the.session != NULL;
}

static bool append_turns(void)
{
    json_t *tail = pooled_json(
        "[{'id':'1','role':'user','content':'first'},{'id':'2','role':'assistant','content':'%s'},"
        "{'id':'3','role':'user','content':[{'type':'image','mimeType':'image/png','data':'%s'}]},"
        "{'id':'4','role':'assistant','content':'seen','toolCalls':[{'display':{'kind':'execute'}}],"
        "'usage':{'inputTokens':5}}]",
        noise_of(2, 18000), noise_of(3, 18000));
    return pooled(save_session(the.session, KEEP_ALL, tail, "turn", &the.err));
}

static bool write_draft(void)
{
    return store_add_draft(the.store, "s", &(struct draft_piece){"5", DRAFT_TEXT, {"half a", 6, 0}}, 1,
                           &the.err);
}

static bool recover_draft(void)
{
    if (!session_lock(the.session, &the.err))
        return false;
    session_unlock(the.session);
    return true;
}

static bool compact(void)
{
    return session_add(the.session, pooled_json("{'role':'summary','content':'so far','keepFrom':'3'}"),
                       "compact", &the.err);
}

static bool rewind_turn(void)
{
    return pooled(history_rewind(the.session, "3", "undo", CURRENT_REVISION, &the.err));
}

static bool plan_redo(void)
{
    int64_t revision;
    if (!history_find_redo(the.session, &revision, &the.err))
        return false;
    AUTO_STRING_LIST struct string_list roots = files_roots(the.session, "/");
    CLEANUP(files_stretch_free) struct files_stretch undone = {0};
    CLEANUP(files_routes_free) struct file_routes routes = {0};
    if (!files_read_stretch(the.session, revision, 0, INT64_MAX, &undone, &the.err))
        return false;
    cr_assert_eq(undone.commands, 1, "a command was missed in silence");
    return files_find_routes(the.store, &undone, NULL, &roots, &routes, &the.err);
}

static bool save_whole(void)
{
    json_t *messages =
        pooled_json("[{'role':'user','content':'first'},{'id':'2','role':'user','content':'edited'}]");
    return pooled(history_replace(the.session, messages, MATCH_WHOLE, CURRENT_REVISION, &the.err));
}

static bool append_keyed(void)
{
    json_t *messages = pooled_json("[{'role':'user','content':'keyed','externalId':'k'}]");
    return pooled(history_append(the.session, messages, CURRENT_REVISION, &the.err));
}

static bool rename_session(void)
{
    return session_rename(the.session, "named", 5, &the.err);
}

static bool change_settings(void)
{
    return session_change_settings(the.session, pooled_json("{'mode':'plan'}"), &the.err);
}

static bool restore(void)
{
    return history_restore(the.session, 1, "restore", CURRENT_REVISION, &the.err);
}

static bool fork_session(void)
{
    AUTO_SESSION struct session *fork = history_fork(the.session, NULL, "3", &the.err);
    return fork != NULL;
}

static bool import_session(void)
{
    CLEANUP(archive_free) struct archive archive;
    archive_init(&archive);
    str_assign(&archive.info.id, "imported");
    str_assign(&archive.info.cwd, "/elsewhere");
    str_assign(&archive.info.agent, "stet");
    for (int i = 0; i < 2; i++)
        json_array_append(
            archive_add_revision(&archive.revisions, "turn", 1 + i, i),
            pooled_json("{'id':'i%d','role':'user','content':[{'type':'text','text':'old'}]}", i));
    json_array_append(archive.reactions,
                      pooled_json("{'messageId':'i0','author':'user','emoji':'+','time':1}"));
    archive.pin = json_string("pin");
    struct merge_result result = {0};
    bool merged = merge_archive(the.store, &archive, &result, &the.err);
    free(result.id);
    return merged;
}

static bool search(void)
{
    json_t *hits =
        pooled(store_search(the.store, &(struct search_query){"first", 5, NULL, "/", 9}, &the.err));
    cr_assert(!hits || json_array_size(hits) == 2, "a search lost a hit in silence");
    return hits != NULL;
}

static bool read_page(void)
{
    json_t *page =
        pooled(store_read_page(the.store, "s", &(struct page_query){.revision = 1, .limit = 9}, &the.err));
    if (page)
        cr_assert_str_eq(texts_of(json_get(page, "messages")),
                         pooled_text("first %s [image] seen", noise_of(2, 18000)));
    return page != NULL;
}

/* The last connection checkpoints as it closes. */
static bool restart(void)
{
    sample_close();
    if (create_store() && (the.session = session_open(the.store, "s", &the.err)))
        return true;
    sample_close();
    return false;
}

static bool delete_session(void)
{
    if (!session_delete(the.session, &the.err))
        return false;
    session_close(the.session);
    the.session = NULL;
    return true;
}

const struct step workload[] = {
    {"creating the store", create_store, true},
    {"creating a session", create_session, true},
    {"an append", append_turns, true},
    {"a draft", write_draft, false},
    {"recovering the draft", recover_draft, true},
    {"a compaction", compact, true},
    {"a rewind", rewind_turn, true},
    {"planning a redo", plan_redo, true},
    {"a restart", restart, true},
    {"a save", save_whole, true},
    {"an append with a key", append_keyed, true},
    {"a rename", rename_session, true},
    {"a change of settings", change_settings, true},
    {"a restore", restore, true},
    {"a fork", fork_session, true},
    {"an import", import_session, true},
    {"a search", search, true},
    {"reading a page", read_page, true},
    {"a delete", delete_session, true},
    {0},
};

static const char *path_of(enum io_file file)
{
    return pooled_text("%s%s", sample_path(), io_suffixes[file]);
}

/* file_read and file_replace refuse the files of a store. */
struct disk disk_read(void)
{
    enum { STEP = 65536 };
    struct disk disk = {0};
    for (enum io_file file = IO_STORE; file < IO_OTHER_FILE; file++) {
        CLEANUP(fd_close) int fd = open(path_of(file), O_RDONLY);
        for (ssize_t count; fd >= 0 && (count = read(fd, buf_reserve(&disk.files[file], STEP), STEP)) > 0;)
            buf_advance(&disk.files[file], (size_t)count);
    }
    return disk;
}

void disk_write(const struct disk *disk)
{
    must(file_make_parents(sample_path(), 0700, &the.err));
    unlink(pooled_text("%s-shm", sample_path()));
    for (enum io_file file = IO_STORE; file < IO_OTHER_FILE; file++) {
        const struct buf *content = &disk->files[file];
        unlink(path_of(file));
        if (!content->length)
            continue;
        CLEANUP(fd_close) int fd = open(path_of(file), O_WRONLY | O_CREAT, 0600);
        cr_assert(file_write_all(fd, content->data, content->length));
    }
}

void disk_free(struct disk *disk)
{
    for (enum io_file file = IO_STORE; file < IO_OTHER_FILE; file++)
        buf_free(&disk->files[file]);
}
