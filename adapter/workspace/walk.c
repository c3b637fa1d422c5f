#include "workspace/walk.h"

#include <dirent.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "workspace/ignore.h"
#include "workspace/regex.h"

enum { LARGEST_FILE = 256 * 1024 * 1024 };

struct tree_walk {
    const struct walk_request *request;
    struct regex *regex;
    struct ignore_rules ignores;
};

/* A negative `offset` makes it context. Returns the next line. */
static const char *append_record(struct buf *out, const char *name, size_t number, const char *line,
                                 ptrdiff_t offset)
{
    size_t length = strcspn(line, "\n");
    buf_printf(out, "./%s", name);
    buf_putc(out, '\0');
    buf_printf(out, "%zu", number);
    if (offset < 0)
        buf_putc(out, '-');
    else
        buf_printf(out, ":%td:", offset + 1);
    buf_add(out, line, length);
    buf_putc(out, '\n');
    return line + length + (line[length] != '\0');
}

static void append_matches(const struct tree_walk *walk, const char *name, const char *text, struct buf *out)
{
    const char *unshown = text; /* the first line that could still be shown as context */
    size_t number = 1, unshown_number = 1, after_until = 0;
    for (const char *line = text; *line; number++) {
        size_t length = strcspn(line, "\n");
        ptrdiff_t offset = regex_find(walk->regex, line, length);
        while (offset >= 0 && unshown < line)
            unshown = append_record(out, name, unshown_number++, unshown, -1);
        if (offset >= 0)
            after_until = number + (size_t)walk->request->after;
        if (number <= after_until)
            unshown = append_record(out, name, unshown_number++, line, offset);
        line += length + (line[length] != '\0');
        if (unshown < line && unshown_number + (size_t)walk->request->before <= number) {
            unshown += strcspn(unshown, "\n");
            unshown += *unshown != '\0';
            unshown_number++;
        }
    }
}

static void visit_file(const struct tree_walk *walk, const char *path)
{
    const char *name = path_below(walk->request->folder, path);
    AUTO_BUF struct buf text = {0}, out = {0};
    struct error ignored;
    if (!walk->request->regex) {
        buf_printf(&out, "./%s\n", name);
    } else if (!file_read_text(path, LARGEST_FILE, &text, &ignored) ||
               strlen(buf_text(&text)) < text.length) {
        buf_printf(&out, "./%s is binary, too large or unreadable.\n", name);
    } else {
        append_matches(walk, name, buf_text(&text), &out);
    }
    file_write_all(STDOUT_FILENO, out.data, out.length);
}

static int is_visited(const struct dirent *entry)
{
    return !str_equal(entry->d_name, ".") && !str_equal(entry->d_name, "..") &&
           !str_equal(entry->d_name, ".git") && !strchr(entry->d_name, '\n');
}

static void visit_folder(struct tree_walk *walk, const char *folder)
{
    const struct ignore_rule *outer = ignore_mark(&walk->ignores);
    ignore_read(&walk->ignores, folder, IGNORE_AS_RIPGREP);
    AUTO_FREE struct dirent **entries = NULL;
    for (int i = 0, count = scandir(folder, &entries, is_visited, alphasort); i < count; i++) {
        AUTO_FREE char *path = path_join(folder, entries[i]->d_name);
        free(entries[i]);
        struct stat info;
        if (lstat(path, &info) != 0 || ignore_matches(&walk->ignores, path, S_ISDIR(info.st_mode)))
            continue;
        if (S_ISDIR(info.st_mode))
            visit_folder(walk, path);
        else if (S_ISREG(info.st_mode))
            visit_file(walk, path);
    }
    ignore_drop(&walk->ignores, outer);
}

int walk_main(const void *request)
{
    struct tree_walk walk = {.request = request};
    /* so that `?` in an ignore file stands for a character, not a byte */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
    struct error err;
    if (walk.request->regex && !(walk.regex = regex_compile(walk.request->regex, &err))) {
        AUTO_FREE char *line = xasprintf("%s\n", err.text);
        file_write_all(STDOUT_FILENO, line, strlen(line));
        return 2;
    }
    if (walk.request->file) {
        AUTO_FREE char *path = path_join(walk.request->folder, walk.request->file);
        visit_file(&walk, path);
    } else {
        ignore_read_above(&walk.ignores, walk.request->top, walk.request->folder, IGNORE_AS_RIPGREP);
        visit_folder(&walk, walk.request->folder);
        ignore_drop(&walk.ignores, NULL);
    }
    regex_free(walk.regex);
    return 0;
}
