#include "workspace/snapshot/followed.h"

#include "workspace/snapshot/version.h"

enum { LARGEST_FOLLOWED_FILE = 1024 * 1024 };

struct followed_file {
    char *path;
    int mode;
    struct buf content;
    struct followed_file *next;
};

static int read_file(const char *path, struct buf *content)
{
    const int mode = version_read(path, LARGEST_FOLLOWED_FILE, content);
    return mode == UNRECORDED_LARGE ? UNRECORDED_IGNORED : version_withhold(path, mode, content);
}

void followed_add(struct followed_file **list, const char *path)
{
    struct followed_file *file = xmalloc(sizeof *file);
    *file = (struct followed_file){.path = xstrdup(path), .next = *list};
    file->mode = read_file(path, &file->content);
    *list = file;
}

static void record(const struct followed_file *file, struct journal *journal, size_t root_length)
{
    AUTO_BUF struct buf now = {0};
    const int mode = read_file(file->path, &now);
    if (mode != file->mode || now.length != file->content.length ||
        memcmp(buf_text(&now), buf_text(&file->content), now.length) != 0)
        journal_write(journal, &(struct journal_entry){file->path, root_length, file->mode, mode,
                                                       version_content(file->mode, &file->content),
                                                       version_content(mode, &now)});
}

void followed_finish(struct followed_file **list, struct journal *journal, size_t root_length)
{
    for (struct followed_file *file; (file = *list); free(file)) {
        if (journal)
            record(file, journal, root_length);
        *list = file->next;
        free(file->path);
        buf_free(&file->content);
    }
}
