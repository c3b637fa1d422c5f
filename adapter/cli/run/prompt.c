#include "cli/run/prompt.h"

#include <ctype.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/utf8.h"
#include "cli/console.h"
#include "cli/input.h"
#include "message/message.h"
#include "message/repair.h"
#include "rpc/rpc.h"

/* NULL unless it is an image that models take. */
static json_t *image_block(const struct buf *bytes)
{
    const char *type = content_image_type(buf_text(bytes), bytes->length);
    if (!type)
        return NULL;
    AUTO_BUF struct buf base64 = {0};
    base64_append(&base64, bytes->data, bytes->length);
    return json_pack("{s:s,s:s,s:o}", "type", "image", "mimeType", type, "data", json_text_of(&base64));
}

static json_t *attachment_of(struct buf *bytes, const char *name, const char *uri, struct error *err)
{
    json_t *image = image_block(bytes);
    if (image || !input_decode_text(bytes, err))
        return image;
    if (str_starts(buf_text(bytes), "%PDF-") || strlen(buf_text(bytes)) < bytes->length ||
        !utf8_is_valid(buf_text(bytes), bytes->length)) {
        error_set(err, ERR_INVALID, "%s is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.", name);
        return NULL;
    }
    return json_pack("{s:s,s:{s:s,s:o}}", "type", "resource", "resource", "uri", uri, "text",
                     json_text_of(bytes));
}

static json_t *read_file(const char *path, size_t *room, struct error *err)
{
    AUTO_BUF struct buf bytes = {0};
    if (!file_read(path, *room, &bytes, err))
        return NULL;
    *room -= bytes.length;
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_BUF struct buf uri = {0};
    buf_puts(&uri, "file://");
    for (const unsigned char *at = (const unsigned char *)(real ? real : path); *at; at++)
        buf_printf(&uri, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return attachment_of(&bytes, path, uri.data, err);
}

static bool add_words(json_t *content, const struct buf *words)
{
    if (!utf8_is_blank(buf_text(words), words->length))
        json_array_append_new(content, content_text_block(json_text_of(words)));
    return true;
}

static bool add_input(json_t *content, bool is_prompt, size_t *room, struct error *err)
{
    AUTO_BUF struct buf bytes = {0};
    if (!input_read_all(&bytes, *room, err))
        return false;
    *room -= bytes.length;
    if (is_prompt && !content_image_type(buf_text(&bytes), bytes.length))
        return input_decode_text(&bytes, err) && add_words(content, &bytes);
    if (!bytes.length) {
        console_note("stet: Standard input was empty, so nothing is attached.");
        return true;
    }
    return json_array_append_new(content, attachment_of(&bytes, "Standard input", "stdin:", err)) == 0;
}

/* Reading it unasked would hang a script whose input stays open, and take the lines of a `while read` loop.
 */
static void tell_of_unread_input(void)
{
    struct stat input;
    int waiting = 0;
    struct pollfd end = {.fd = STDIN_FILENO, .events = POLLIN};
    if (isatty(STDIN_FILENO) || fstat(STDIN_FILENO, &input) != 0)
        return;
    const bool has_ended = poll(&end, 1, 0) > 0;
    ioctl(STDIN_FILENO, FIONREAD, &waiting);
    if (waiting > 0 || (S_ISFIFO(input.st_mode) && !has_ended))
        console_note("stet: Standard input was not read. To attach it, put - after the prompt.");
}

json_t *run_prompt_read(int count, char *const *words, const struct string_list *files, struct error *err)
{
    const bool reads_input = count && str_equal(words[count - 1], "-");
    json_auto_t *content = json_array();
    AUTO_BUF struct buf text = {0};
    for (int i = 0; i < count - reads_input; i++)
        buf_printf(&text, "%s%s", i ? " " : "", words[i]);
    add_words(content, &text);

    size_t room = RPC_LINE_LIMIT;
    if (reads_input && !add_input(content, count == 1, &room, err))
        return NULL;
    for (size_t i = 0; i < files->count; i++)
        if (json_array_append_new(content, read_file(files->items[i], &room, err)) != 0)
            return NULL;
    if (!reads_input && json_array_size(content))
        tell_of_unread_input();
    return json_incref(content);
}
