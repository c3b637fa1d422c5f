#include "base/rope.h"

#include <string.h>

void rope_add_string(struct rope *rope, const json_t *string)
{
    rope->strings = xrealloc(rope->strings, (rope->count + 1) * sizeof *rope->strings);
    rope->strings[rope->count++] = (struct rope_string){rope->text.length, json_ref(string)};
}

size_t rope_length(const struct rope *rope)
{
    size_t length = rope->text.length;
    for (size_t i = 0; i < rope->count; i++)
        length += json_string_length(rope->strings[i].value);
    return length;
}

struct rope_reader {
    size_t to_skip, room;
    char *to;
};

static void read_piece(struct rope_reader *reader, const char *bytes, size_t length)
{
    if (reader->to_skip >= length) {
        reader->to_skip -= length;
        return;
    }
    const size_t left = length - reader->to_skip, count = left < reader->room ? left : reader->room;
    memcpy(reader->to, bytes + reader->to_skip, count);
    *reader = (struct rope_reader){0, reader->room - count, reader->to + count};
}

size_t rope_read(const struct rope *rope, size_t offset, char *to, size_t size)
{
    struct rope_reader reader = {offset, size, to};
    size_t at = 0;
    for (size_t i = 0; i < rope->count; i++) {
        const struct rope_string *string = &rope->strings[i];
        read_piece(&reader, buf_text(&rope->text) + at, string->at - at);
        read_piece(&reader, json_string_value(string->value), json_string_length(string->value));
        at = string->at;
    }
    read_piece(&reader, buf_text(&rope->text) + at, rope->text.length - at);
    return size - reader.room;
}

void rope_free(struct rope *rope)
{
    for (size_t i = 0; i < rope->count; i++)
        json_decref(rope->strings[i].value);
    free(rope->strings);
    buf_free(&rope->text);
    *rope = (struct rope){0};
}
