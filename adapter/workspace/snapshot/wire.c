#include "workspace/snapshot/wire.h"

json_t *wire_bytes(struct span bytes)
{
    AUTO_BUF struct buf encoded = {0};
    if (!bytes.start)
        return NULL;
    base64_append(&encoded, bytes.start, bytes.length);
    return json_stringn_nocheck(buf_text(&encoded), encoded.length);
}

json_t *wire_text(const char *text)
{
    return wire_bytes(span_of_text(text));
}

struct span wire_take_bytes(const json_t *value, struct buf *room)
{
    buf_clear(room);
    if (!json_is_string(value) ||
        !base64_append_decoded(room, json_string_value(value), json_string_length(value)))
        return (struct span){0};
    return span_of_buf(room);
}

json_t *wire_version(const struct file_version *version)
{
    return json_pack("{s:i,s:s}", "mode", version->mode, "hash", version->hash.hex);
}

struct file_version wire_take_version(const json_t *value)
{
    struct file_version version = {.mode = (int)json_get_int(value, "mode", UNRECORDED_UNREADABLE)};
    const char *hash = json_get_string(value, "hash");
    snprintf(version.hash.hex, sizeof version.hash.hex, "%s", hash ? hash : "");
    return version;
}

void wire_write_line(FILE *out, json_t *value)
{
    AUTO_BUF struct buf line = {0};
    json_append(&line, value);
    buf_putc(&line, '\n');
    fwrite(line.data, 1, line.length, out);
    json_decref(value);
}

json_t *wire_read_line(FILE *in)
{
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    ssize_t length = getline(&line, &room, in);
    return length > 0 ? json_parse(line, (size_t)length, NULL) : NULL;
}
