#include "workspace/snapshot/git.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "workspace/git_process.h"
#include "workspace/snapshot/version.h"
#include "workspace/workspace.h"

struct git {
    char *program, *folder;
    struct git_process reader;
};

int64_t git_nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Reads up to `end`, which it drops. */
static bool read_until(FILE *in, char end, char **text, size_t *room)
{
    ssize_t length = in ? getdelim(text, room, end, in) : -1;
    if (length > 0 && (*text)[length - 1] == end)
        (*text)[length - 1] = '\0';
    return length > 0;
}

/* When the index was written, or 0. */
static int64_t index_time(const struct git *git)
{
    static const char *const words[] = {"rev-parse", "--git-path", "index", NULL};
    CLEANUP(git_process_stop)
    struct git_process process = git_process_start(git->program, git->folder, words);
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    AUTO_FREE char *path =
        read_until(process.out, '\n', &line, &room) ? path_absolute(git->folder, line) : NULL;
    struct stat info;
    return path && stat(path, &info) == 0 ? git_nanoseconds(FILE_MTIME(info)) : 0;
}

/* The lines that --debug adds are "  ctime: S:N", "  mtime: S:N", "  dev: D\tino: I", "  uid: U\tgid: G" and
 * "  size: S\tflags: F". Each gives two numbers, the first after a colon and the second after another. */
enum debug_line { DEBUG_CTIME, DEBUG_MTIME, DEBUG_INODE, DEBUG_OWNER, DEBUG_SIZE, DEBUG_LINES };

static bool read_debug_lines(FILE *in, uint32_t numbers[DEBUG_LINES][2])
{
    char line[128];
    for (size_t i = 0; i < DEBUG_LINES; i++) {
        char *colon = fgets(line, sizeof line, in) ? strchr(line, ':') : NULL;
        if (!colon)
            return false;
        numbers[i][0] = (uint32_t)strtoul(colon + 1, &colon, 10);
        colon = strchr(colon, ':');
        numbers[i][1] = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    }
    return true;
}

void git_read_listing(FILE *in, int64_t written, git_entry_fn *visit, void *ctx)
{
    AUTO_FREE char *head = NULL; /* "MODE OBJECT STAGE\tPATH" */
    uint32_t numbers[DEBUG_LINES][2];
    for (size_t room = 0; read_until(in, '\0', &head, &room) && read_debug_lines(in, numbers);) {
        char *rest = head;
        const char *mode = strsep(&rest, " "), *object = strsep(&rest, " "), *stage = strsep(&rest, "\t");
        struct git_entry entry = {
            .path = rest,
            .ctime = git_nanoseconds((struct timespec){numbers[DEBUG_CTIME][0], numbers[DEBUG_CTIME][1]}),
            .mtime = git_nanoseconds((struct timespec){numbers[DEBUG_MTIME][0], numbers[DEBUG_MTIME][1]}),
            .inode = numbers[DEBUG_INODE][1],
            .size = numbers[DEBUG_SIZE][0]};
        /* A file that is as young as the index may have changed again within one tick of the clock. */
        if (str_starts(mode, "100") && str_equal(stage, "0") && entry.ctime < written &&
            entry.size <= LARGEST_RECORDED_FILE)
            entry.object = object;
        if (rest)
            visit(ctx, &entry);
    }
}

struct git *git_open(const char *folder, git_entry_fn *visit, void *ctx)
{
    struct git *git = xmalloc(sizeof *git);
    CLEANUP(workspace_free) struct workspace workspace = {0};
    workspace_add(&workspace, folder, WORKSPACE_ROOT);
    workspace_prepare(&workspace);
    *git = (struct git){.program = workspace_find_program(&workspace, "git"), .folder = xstrdup(folder)};
    const int64_t written = git->program ? index_time(git) : 0;
    if (!written) {
        git_free(git);
        return NULL;
    }
    /* With one of these attributes, a file and its object may differ in more than line ends. */
    static const char *const words[] = {
        "ls-files", "--stage", "--debug", "-z", ":(attr:!filter !ident !working-tree-encoding)", NULL};
    CLEANUP(git_process_stop)
    struct git_process process = git_process_start(git->program, git->folder, words);
    git_read_listing(process.out, written, visit, ctx);
    return git;
}

/* Git drops only the CR of a CRLF, so the sizes agree again exactly when every line had one. */
static void append_with_crlf(struct buf *out, const struct buf *blob)
{
    for (size_t i = 0; i < blob->length; i++) {
        if (blob->data[i] == '\n')
            buf_putc(out, '\r');
        buf_putc(out, blob->data[i]);
    }
}

bool git_read(struct git *git, const char *object, size_t size, struct buf *out)
{
    if (!git->reader.out)
        git->reader =
            git_process_start(git->program, git->folder, (const char *[]){"cat-file", "--batch", NULL});
    AUTO_FREE char *head = NULL; /* "OBJECT blob SIZE" or "OBJECT missing" */
    size_t room = 0;
    const bool has_answered = git->reader.out && dprintf(git->reader.in, "%s\n", object) > 0 &&
                              read_until(git->reader.out, '\n', &head, &room);
    const char *kind = has_answered ? strstr(head, " blob ") : NULL;
    const size_t length = kind ? strtoull(kind + strlen(" blob "), NULL, 10) : 0;
    AUTO_BUF struct buf blob = {0};
    if (!kind || length > size ||
        fread(buf_reserve(&blob, length + 1), 1, length + 1, git->reader.out) != length + 1) {
        git_rest(git);
        return false;
    }
    buf_advance(&blob, length);
    const size_t start_at = out->length;
    if (length == size)
        buf_add(out, blob.data, length);
    else
        append_with_crlf(out, &blob);
    return out->length - start_at == size;
}

void git_rest(struct git *git)
{
    git_process_stop(&git->reader);
}

void git_free(struct git *git)
{
    git_rest(git);
    free(git->program);
    free(git->folder);
    free(git);
}
