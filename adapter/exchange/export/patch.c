#include "exchange/export/patch.h"

#include <nettle/sha1.h>
#include <string.h>
#include <zlib.h>

#include "base/diff.h"
#include "base/library.h"
#include "base/path.h"
#include "workspace/sensitive.h"

enum { GIT_FILE = 0100644, GIT_PROGRAM = 0100755, GIT_LINK = 0120000, BYTES_PER_LINE = 52 };

#define ZLIB_FUNCTIONS(X) X(, compress) X(, compressBound)
#define SYMBOL(prefix, name) LIBRARY_SYMBOL(name, zlib.name)

static struct {
    ZLIB_FUNCTIONS(LIBRARY_POINTER)
} zlib;

static bool zlib_load(struct error *err)
{
    static const struct library_symbol symbols[] = {ZLIB_FUNCTIONS(SYMBOL){0}};
    static struct library library = {"zlib", "zlib1g", {"libz.so.1", "libz.1.dylib"}, .symbols = symbols};
    return library_load(&library, err);
}

struct patch_side {
    int mode; /* git's, or 0 for no file */
    struct buf content;
};

static void side_free(struct patch_side *side)
{
    buf_free(&side->content);
}

/* An edit notes no permissions, since it keeps them: they are those of the `other` side. */
static bool read_side(struct store *store, const struct file_version *version,
                      const struct file_version *other, struct patch_side *side, struct error *err)
{
    const int kind = version_kind(version->mode);
    const int permissions =
        version->mode & ANY_PERMISSIONS && version_kind(other->mode) == kind ? other->mode : version->mode;
    side->mode = kind == S_IFLNK         ? GIT_LINK
                 : kind != S_IFREG       ? 0
                 : permissions & S_IXUSR ? GIT_PROGRAM
                                         : GIT_FILE;
    return !side->mode || store_read_blob(store, version->hash.hex, &side->content, err);
}

/* As git does it: a name with unusual bytes is quoted as a C string. */
static void append_name(struct buf *out, const char *prefix, const char *name)
{
    AUTO_BUF struct buf escaped = {0};
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at < ' ' || *at == 0x7f || *at == '"' || *at == '\\')
            buf_printf(&escaped, "\\%03o", *at);
        else
            buf_putc(&escaped, (char)*at);
    }
    const char *quote = escaped.length == strlen(name) ? "" : "\"";
    buf_printf(out, "%s%s%s%s", quote, prefix, buf_text(&escaped), quote);
}

static void append_label(struct buf *out, const char *mark, const char *prefix, const char *name, int mode)
{
    buf_puts(out, mark);
    if (mode)
        append_name(out, prefix, name);
    else
        buf_puts(out, "/dev/null");
    buf_puts(out, mode && strchr(name, ' ') ? "\t\n" : "\n");
}

static void append_object_name(struct buf *out, const struct patch_side *side)
{
    AUTO_FREE char *header = xasprintf("blob %zu", side->content.length);
    uint8_t hash[SHA1_DIGEST_SIZE] = {0};
    struct sha1_ctx sha;
    if (side->mode) {
        sha1_init(&sha);
        sha1_update(&sha, strlen(header) + 1, (const uint8_t *)header);
        sha1_update(&sha, side->content.length, (const uint8_t *)buf_text(&side->content));
        sha1_digest(&sha, sizeof hash, hash);
    }
    for (size_t i = 0; i < sizeof hash; i++)
        buf_printf(out, "%02x", hash[i]);
}

/* One line of git's own base 85: a letter for the count of bytes, then five digits for each four of them. */
static void append_base85(struct buf *out, const uint8_t *bytes, size_t count)
{
    static const char digits[] =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    buf_putc(out, digits[9 + count]);
    for (size_t at = 0; at < count; at += 4) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 4; i++)
            group = group << 8 | (i < count ? bytes[i] : 0);
        for (uint32_t place = 85 * 85 * 85 * 85; place; place /= 85)
            buf_putc(out, digits[group / place % 85]);
    }
    buf_putc(out, '\n');
}

static bool append_literal(struct buf *out, const struct buf *content, struct error *err)
{
    if (!zlib_load(err))
        return false;
    uLongf length = zlib.compressBound(content->length);
    AUTO_FREE uint8_t *packed = xmalloc(length);
    if (zlib.compress(packed, &length, (const uint8_t *)buf_text(content), content->length) != Z_OK)
        return fail(err, ERR_SYSTEM, "A binary file could not be compressed.");
    buf_printf(out, "literal %zu\n", content->length);
    for (size_t at = 0; at < length; at += BYTES_PER_LINE)
        append_base85(out, packed + at, length - at < BYTES_PER_LINE ? length - at : BYTES_PER_LINE);
    buf_putc(out, '\n');
    return true;
}

static bool is_binary(const struct patch_side *side)
{
    return strlen(buf_text(&side->content)) < side->content.length;
}

static bool append_file(struct buf *out, const char *name, const struct patch_side *old,
                        const struct patch_side *new, enum patch_use use, struct error *err)
{
    const bool has_same_content =
        old->content.length ==
        new->content.length &&memcmp(buf_text(&old->content), buf_text(&new->content), old->content.length) ==
        0;
    if (old->mode == new->mode && has_same_content)
        return true;
    buf_puts(out, "diff --git ");
    append_name(out, "a/", name);
    buf_putc(out, ' ');
    append_name(out, "b/", name);
    if (!old->mode || !new->mode)
        buf_printf(out, "\n%s file mode %o", old->mode ? "deleted" : "new", old->mode | new->mode);
    else if (old->mode != new->mode)
        buf_printf(out, "\nold mode %o\nnew mode %o", old->mode, new->mode);
    buf_putc(out, '\n');
    if (has_same_content)
        return true;

    const bool has_binary = is_binary(old) || is_binary(new);
    if (use == PATCH_TO_APPLY) {
        buf_puts(out, "index ");
        append_object_name(out, old);
        buf_puts(out, "..");
        append_object_name(out, new);
        buf_puts(out, old->mode == GIT_LINK && new->mode ? " 120000\n" : "\n");
    }
    if (has_binary) {
        buf_puts(out, use == PATCH_TO_APPLY ? "GIT binary patch\n" : "Binary files differ\n");
        return use != PATCH_TO_APPLY ||
               (append_literal(out, &new->content, err) && append_literal(out, &old->content, err));
    }
    append_label(out, "--- ", "a/", name, old->mode);
    append_label(out, "+++ ", "b/", name, new->mode);
    diff_append_hunks(out, span_of_buf(&old->content), span_of_buf(&new->content),
                      (struct diff_form){.omits_context = use == PATCH_TO_READ && sensitive_name_in(name)});
    return true;
}

const char *patch_obstacle(const struct file_route *route, const char *root)
{
    return path_below(root, route->path) ? files_route_obstacle(route) : "it is outside the working folder";
}

bool patch_append(struct buf *out, struct store *store, const struct file_route *route, const char *root,
                  enum patch_use use, struct error *err)
{
    static const struct patch_side none;
    const char *name = path_below(root, route->path);
    CLEANUP(side_free) struct patch_side old = {0}, new = {0};
    if (!read_side(store, &route->from, &route->to, &old, err) ||
        !read_side(store, &route->to, &route->from, &new, err))
        return false;
    /* Git has no patch from a file to a link. */
    if (old.mode && new.mode && (old.mode == GIT_LINK) != (new.mode == GIT_LINK))
        return append_file(out, name, &old, &none, use, err) && append_file(out, name, &none, &new, use, err);
    return append_file(out, name, &old, &new, use, err);
}
