/* Reading stet's own JSONL. A damaged line costs only what it held: what depends on it is skipped or
 * repaired here, so that the store can take the rest. */
#include "base/clock.h"
#include "exchange/export/export.h"
#include "exchange/import/formats/formats.h"
#include "store/natives.h"

struct jsonl_reader {
    struct lines *lines;
    const struct import_sink *sink;
    struct archive archive; /* zeroed between sessions */
    json_t *added;          /* the messages of the last revision, borrowed; NULL before the first */
    json_t *transcript;     /* [{position, id}], with the positions that the file gives */
    json_t *live;           /* an id that the session has held -> whether it is in `transcript` */
    int64_t revision, time, expected_count;
    json_t *numbers; /* the file's number for each revision of the archive; null for one that is not whole */
};

/* Each returns why the record is skipped, or NULL. */
typedef const char *record_fn(struct jsonl_reader *r, const json_t *record);

static void reader_free(struct jsonl_reader *r)
{
    archive_free(&r->archive);
    json_decref(r->transcript);
    json_decref(r->live);
    json_decref(r->numbers);
}

static bool recognizes(struct span line)
{
    return span_is(span_member(line, "type"), "\"stet\"");
}

/* 0 for unknown, which a time before 1970 is too: it could not be written again. */
static int64_t time_of(const json_t *record, const char *key)
{
    int64_t time;
    return clock_parse(json_get_string(record, key), &time) && time > 0 ? time : 0;
}

static int64_t next_position(const struct jsonl_reader *r)
{
    return json_get_int(json_array_last(r->transcript), "position", -1) + 1;
}

static void end_revision(struct jsonl_reader *r)
{
    if (r->added && (int64_t)json_array_size(r->transcript) != r->expected_count)
        json_array_set_new(r->numbers, json_array_size(r->numbers) - 1, json_null());
}

/* Whether the revision that the agent's session holds was read whole. If so, it gets the archive's number. */
static bool renumber_native(const struct jsonl_reader *r, json_t *native)
{
    if (!json_get_int(native, "revision", 0))
        return true;
    json_each(r->numbers, i, number)
        if (json_equal(number, json_get(native, "revision"))) {
            json_put(native, "revision", json_integer((json_int_t)i + 1));
            return true;
        }
    return false;
}

static bool end_session(struct jsonl_reader *r, struct error *err)
{
    end_revision(r);
    for (size_t i = json_array_size(r->archive.natives); i--;)
        if (!renumber_native(r, json_array_get(r->archive.natives, i)))
            json_array_remove(r->archive.natives, i);
    if (next_position(r) < r->expected_count) {
        AUTO_FREE char *reason =
            xasprintf("the last messages of session %.64s are missing", r->archive.info.id);
        r->sink->skipped(r->sink->ctx, lines_path(r->lines), 0, reason);
    }
    bool ok = !r->archive.info.id || r->sink->session(r->sink->ctx, &r->archive, err);
    archive_free(&r->archive);
    json_array_clear(r->transcript);
    json_object_clear(r->live);
    json_array_clear(r->numbers);
    r->added = NULL;
    r->revision = r->expected_count = 0;
    return ok;
}

static bool is_native(const json_t *native)
{
    const json_t *revision = json_get(native, "revision");
    return json_get_string(native, "nativeId") && json_get_string(native, "agent") &&
           (!revision || json_is_integer(revision)) && json_is_object(json_get(native, "state"));
}

/* What the record lists is later than what its settings say of the same id. */
static void take_natives(struct jsonl_reader *r, const json_t *listed)
{
    json_auto_t *in_settings = natives_in_settings(&r->archive.info);
    json_each(in_settings, i, named) {
        const json_t *later = json_array_find(listed, "nativeId", json_get_string(named, "nativeId"));
        if (!json_member_is(later, "agent", json_get_string(named, "agent")))
            json_array_append(r->archive.natives, named);
    }
    json_each(listed, i, native) {
        if (is_native(native))
            json_array_append(r->archive.natives, native);
        else
            lines_skip(r->lines, "one of `natives` needs a nativeId, an agent, a state and a whole revision");
    }
}

static const char *take_session(struct jsonl_reader *r, const json_t *record)
{
    const char *id = json_get_string(record, "id"), *cwd = json_get_string(record, "cwd");
    const char *agent = json_get_string(record, "agent"), *kind = json_get_string(record, "parentKind");
    const json_t *settings = json_get(record, "settings");
    if (!id || !*id || !agent || !str_starts(cwd, "/"))
        return "a session needs an id, an agent and an absolute cwd";
    if (kind && !str_equal(kind, "fork") && !str_equal(kind, "delegate") && !str_equal(kind, "import"))
        return "a session's parentKind must be fork, delegate or import";
    archive_init(&r->archive);
    r->archive.pin = json_ref(json_get(record, "pin"));
    r->archive.info = (struct session_info){
        .id = xstrdup(id),
        .cwd = xstrdup(cwd),
        .agent = xstrdup(agent),
        .title = xstrdup(json_get_string(record, "title")),
        .parent = xstrdup(json_get_string(record, "parent")),
        .parent_kind = xstrdup(kind),
        .title_is_fixed = json_get_bool(record, "titleIsFixed"),
        .archived = json_get_bool(record, "archived"),
        .created_at = time_of(record, "createdAt"),
        .updated_at = time_of(record, "updatedAt"),
        .compaction_failures = json_get_int(record, "compactionFailures", 0),
        .compaction_retry_at = time_of(record, "compactionRetryAt"),
        .settings = json_is_object(settings) ? json_ref(settings) : json_object(),
    };
    take_natives(r, json_get(record, "natives"));
    return NULL;
}

/* Takes the reference to `number`. */
static void begin_revision(struct jsonl_reader *r, json_t *number, const char *cause, int64_t kept)
{
    while (json_array_size(r->transcript) && next_position(r) > kept) {
        json_put(r->live, json_get_string(json_array_last(r->transcript), "id"), json_false());
        json_array_remove(r->transcript, json_array_size(r->transcript) - 1);
    }
    json_array_append_new(r->numbers, number);
    r->added =
        archive_add_revision(&r->archive.revisions, cause, r->time, (int64_t)json_array_size(r->transcript));
}

static const char *take_revision(struct jsonl_reader *r, const json_t *record)
{
    const char *cause = json_get_string(record, "cause");
    int64_t kept = json_get_int(record, "kept", -1);
    if (!cause || kept < 0 || !json_get(record, "revision"))
        return "a revision needs a number, a cause and the count that it kept";
    end_revision(r);
    r->revision = json_get_int(record, "revision", 0);
    r->time = time_of(record, "createdAt");
    r->expected_count = json_get_int(record, "messageCount", 0);
    begin_revision(r, json_integer(r->revision), cause, kept);
    return NULL;
}

static const char *take_message(struct jsonl_reader *r, const json_t *record)
{
    struct error why;
    int64_t position = json_get_int(record, "position", -1);
    const json_t *body = json_get(record, "message");
    json_auto_t *item = body ? message_normalize(body, 0, &why) : json_ref(json_get(record, "messageId"));
    if (body && !item) {
        lines_skip(r->lines, "a message has a bad `%s`", why.name);
        return NULL;
    }
    const char *id = body ? message_id(item) : json_c_string(item);
    if (!id || position < 0 || position == INT64_MAX)
        return "a message needs an id and a position";
    if (!body && !json_get(r->live, id))
        return "it names a message that is not in the file";
    if (json_get_bool(r->live, id) && position >= next_position(r))
        return "the message is already in the transcript";
    if (!r->added || position < next_position(r)) { /* the line of its revision is lost */
        end_revision(r);
        begin_revision(r, json_null(), "import", position);
    }
    if (json_get_bool(r->live, id))
        return "the message is already in the transcript";

    const char *keep_from = json_get_string(item, "keepFrom");
    if (keep_from && !json_get_bool(r->live, keep_from))
        json_object_del(item, "keepFrom");
    json_array_append_new(r->added, json_get(r->live, id) ? json_string(id) : json_ref(item));
    json_array_append_new(r->transcript, json_pack("{s:I,s:s}", "position", (json_int_t)position, "id", id));
    json_put(r->live, id, json_true());
    return NULL;
}

static const char *take_blob(struct jsonl_reader *r, const json_t *record)
{
    const json_t *data = json_get(record, "data");
    const char *hash = json_get_string(record, "hash");
    AUTO_BUF struct buf bytes = {0};
    if (!json_is_string(data) ||
        !base64_append_decoded(&bytes, json_string_value(data), json_string_length(data)) ||
        !str_equal(digest_of(buf_text(&bytes), bytes.length).hex, hash))
        return "a blob does not match its hash";
    json_put(r->archive.blobs, hash, json_ref(data));
    return NULL;
}

static bool has_blob(const struct jsonl_reader *r, const json_t *record, const char *side)
{
    const char *hash = json_get_string(record, side);
    return hash ? json_get(r->archive.blobs, hash) != NULL : !json_get(record, side);
}

static const char *take_file(struct jsonl_reader *r, const json_t *record)
{
    if (!json_get_string(record, "path") || !json_is_integer(json_get(record, "call")) ||
        !has_blob(r, record, "before") || !has_blob(r, record, "after"))
        return "a file change needs a call, a path and its blobs";
    if ((uint64_t)json_get_int(record, "root", 0) > json_string_length(json_get(record, "path")))
        return "a file change's root must be a start of its path";
    json_array_append_new(r->archive.files, json_ref(record));
    return NULL;
}

static const char *take_reaction(struct jsonl_reader *r, const json_t *record)
{
    if (!json_get_string(record, "author") || !json_get_string(record, "emoji"))
        return "a reaction needs an author and an emoji";
    json_t *reaction = json_shallow_copy(record);
    json_put(reaction, "time", json_integer(time_of(record, "createdAt")));
    json_array_append_new(r->archive.reactions, reaction);
    return NULL;
}

static const char *take_refusal(struct jsonl_reader *r, const json_t *record)
{
    int64_t kinds = json_get_int(record, "kinds", -1);
    if (kinds < 0)
        return "a refusal needs its kinds";
    json_array_append_new(r->archive.refusals, json_ref(record));
    return NULL;
}

static void take_record(struct jsonl_reader *r, const json_t *record)
{
    static const struct {
        const char *type;
        record_fn *take;
        bool is_annotation;
    } kinds[] = {
        {"session", take_session, false}, {"revision", take_revision, false},
        {"message", take_message, false}, {"blob", take_blob, false},
        {"file", take_file, true},        {"reaction", take_reaction, true},
        {"refusal", take_refusal, true},
    };
    const char *about = json_get_string(record, "messageId"), *problem = NULL;
    size_t i = 0;
    while (i < COUNT_OF(kinds) && !json_member_is(record, "type", kinds[i].type))
        i++;
    if (i == COUNT_OF(kinds))
        lines_skip_unknown(r->lines, record);
    else if (!r->archive.info.id && kinds[i].take != take_session)
        problem = "the line of its session is missing";
    else if (kinds[i].is_annotation && (!about || !json_get(r->live, about)))
        problem = "it names a message that is not in the file";
    else
        problem = kinds[i].take(r, record);
    if (problem)
        lines_skip(r->lines, "%s", problem);
}

/* Revisions that count from the start again are another session's, whose own line is lost. */
static bool ends_session(const struct jsonl_reader *r, const json_t *record)
{
    return json_member_is(record, "type", "session") ||
           (json_member_is(record, "type", "revision") &&
            json_get_int(record, "revision", INT64_MAX) <= r->revision);
}

static bool read_source(struct lines *lines, const struct import_sink *sink, struct error *err)
{
    CLEANUP(reader_free)
    struct jsonl_reader r = {.lines = lines,
                             .sink = sink,
                             .transcript = json_array(),
                             .live = json_object(),
                             .numbers = json_array()};
    for (;;) {
        json_auto_t *record = lines_next_record(lines);
        if (!record)
            return end_session(&r, err) && lines_check(lines, err);
        if (json_member_is(record, "type", "stet")) {
            if (json_get_int(record, "version", 0) != EXPORT_VERSION)
                return end_session(&r, err) &&
                       fail(err, ERR_INVALID, "%s is not an export of version %d; a newer stet may read it.",
                            lines_path(lines), EXPORT_VERSION);
        } else if (ends_session(&r, record) && !end_session(&r, err)) {
            return false;
        } else {
            take_record(&r, record);
        }
    }
}

const struct import_format stet_format = {
    .name = "stet", .recognizes_line = recognizes, .read_text = read_source};
