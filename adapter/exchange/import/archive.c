#include "exchange/import/archive.h"

#include <stdio.h>

#include "message/message.h"

void archive_init(struct archive *archive)
{
    *archive = (struct archive){
        .revisions = STAILQ_HEAD_INITIALIZER(archive->revisions),
        .source_keys = json_object(),
        .reactions = json_array(),
        .refusals = json_array(),
        .files = json_array(),
        .blobs = json_object(),
        .natives = json_array(),
    };
}

void archive_free(struct archive *archive)
{
    session_info_free(&archive->info);
    archive_drop_revisions(&archive->revisions, NULL);
    json_decref(archive->source_keys);
    free(archive->native_parent);
    json_decref(archive->pin);
    json_decref(archive->reactions);
    json_decref(archive->refusals);
    json_decref(archive->files);
    json_decref(archive->blobs);
    json_decref(archive->natives);
    *archive = (struct archive){0};
}

json_t *archive_add_revision(struct archive_revisions *list, const char *cause, int64_t time, int64_t kept)
{
    struct archive_revision *revision = xmalloc(sizeof *revision);
    *revision = (struct archive_revision){{NULL}, xstrdup(cause), time, kept, json_array()};
    STAILQ_INSERT_TAIL(list, revision, next);
    return revision->messages;
}

void archive_drop_revisions(struct archive_revisions *list, const struct archive_revision *first)
{
    for (struct archive_revision *revision; (revision = STAILQ_FIRST(list)) != first; free(revision)) {
        STAILQ_REMOVE_HEAD(list, next);
        free(revision->cause);
        json_decref(revision->messages);
    }
}

const char *archive_item_id(const json_t *item)
{
    return json_is_string(item) ? json_string_value(item) : message_id(item);
}

static struct id id_of_bytes(const struct buf *bytes)
{
    struct digest digest = digest_of(buf_text(bytes), bytes->length);
    const char *hex = digest.hex;
    struct id id;
    snprintf(id.text, sizeof id.text, "%.8s-%.4s-8%.3s-a%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15,
             hex + 18);
    return id;
}

struct id archive_derive_id(const char *scope, const char *name)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s\n%s", scope, name);
    return id_of_bytes(&text);
}

struct id archive_content_id(const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, message);
    return id_of_bytes(&text);
}
