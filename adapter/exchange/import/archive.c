#include "exchange/import/archive.h"

#include <stdio.h>

#include "message/message.h"

void archive_init(struct archive *archive)
{
    *archive = (struct archive){
        .revisions = json_array(),
        .reactions = json_array(),
        .refusals = json_object(),
        .files = json_array(),
        .blobs = json_object(),
    };
}

void archive_free(struct archive *archive)
{
    session_info_free(&archive->info);
    json_decref(archive->revisions);
    json_decref(archive->pin);
    json_decref(archive->reactions);
    json_decref(archive->refusals);
    json_decref(archive->files);
    json_decref(archive->blobs);
    *archive = (struct archive){0};
}

json_t *archive_add_revision(struct archive *archive, const char *cause, int64_t time, int64_t kept)
{
    json_t *messages = json_array();
    json_array_append_new(archive->revisions,
                          json_pack("{s:s,s:I,s:I,s:o}", "cause", cause, "time", (json_int_t)time, "kept",
                                    (json_int_t)kept, "messages", messages));
    return messages;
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

struct id id_derived(const char *scope, const char *name)
{
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s\n%s", scope, name);
    return id_of_bytes(&text);
}

struct id id_of_content(const json_t *message)
{
    AUTO_BUF struct buf text = {0};
    json_append(&text, message);
    return id_of_bytes(&text);
}
