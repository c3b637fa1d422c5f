#include "workspace/sandbox/mounts.h"

#include <string.h>
#include <sys/stat.h>

#include "base/path.h"

/* Bubblewrap reads the whole table of mounts again after each, so their cost grows as a square. */
enum { MOST_MOUNTS = 500 };

struct mount_point {
    char *path;
    enum mount_kind kind;
    bool is_folder;
    bool is_late; /* hidden, or in a hidden folder */
};

static void append(struct mounts *mounts, struct mount_point point)
{
    mounts->points = xrealloc(mounts->points, (mounts->count + 1) * sizeof point);
    mounts->points[mounts->count++] = point;
}

void mounts_add(struct mounts *mounts, const char *path, enum mount_kind kind)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    struct stat info;
    if (real && stat(real, &info) == 0 &&
        (S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && kind >= MOUNT_FROZEN)))
        append(mounts, (struct mount_point){.path = xstrdup(real), kind, S_ISDIR(info.st_mode)});
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        free(mounts->points[i].path);
    free(mounts->points);
}

static int outermost_first(const void *left, const void *right)
{
    const struct mount_point *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : (int)a->kind - (int)b->kind;
}

static struct mount_point find_holder(const struct mounts *chosen, const char *path)
{
    struct mount_point holder = {.path = "", .kind = MOUNT_SHOWN};
    for (size_t i = 0; i < chosen->count; i++)
        if (path_below(chosen->points[i].path, path) && strlen(chosen->points[i].path) >= strlen(holder.path))
            holder = chosen->points[i];
    return holder;
}

static bool changes_anything(enum mount_kind kind, enum mount_kind holder)
{
    switch (kind) {
    case MOUNT_SHOWN:
        return holder == MOUNT_PRIVATE;
    case MOUNT_CACHE:
        return holder == MOUNT_SHOWN;
    case MOUNT_READABLE:
        return holder == MOUNT_PRIVATE || holder == MOUNT_HIDDEN;
    case MOUNT_FROZEN:
        return holder == MOUNT_WRITABLE;
    case MOUNT_HIDDEN:
        return holder != MOUNT_PRIVATE && holder != MOUNT_HIDDEN;
    default:
        return true;
    }
}

/* A mount point cannot be renamed. Else one command could move a folder, and the next find what it holds
 * under a name that nothing guards. */
static void pin_folders(struct mounts *chosen, struct mount_point holder, const char *path)
{
    for (const char *slash = path_below(holder.path, path); (slash = strchr(slash, '/')); slash++)
        append(chosen, (struct mount_point){xmemdup(path, (size_t)(slash - path)), MOUNT_WRITABLE, true,
                                            holder.is_late});
}

static void add_arguments(struct string_list *arguments, const char *option, const char *first,
                          const char *second)
{
    string_list_add(arguments, option);
    string_list_add(arguments, first);
    if (second)
        string_list_add(arguments, second);
}

static void write_point(const struct mount_point *point, const char *temporary, struct string_list *arguments)
{
    const char *path = point->path;
    if (point->kind == MOUNT_PRIVATE || point->kind == MOUNT_WRITABLE) {
        add_arguments(arguments, "--bind", point->kind == MOUNT_PRIVATE ? temporary : path, path);
    } else if (point->kind == MOUNT_CACHE) {
        add_arguments(arguments, "--overlay-src", path, NULL);
        add_arguments(arguments, "--tmp-overlay", path, NULL);
    } else if (point->kind == MOUNT_HIDDEN && point->is_folder) {
        add_arguments(arguments, "--tmpfs", path, NULL);
    } else {
        /* Such a mount takes no devices, so a hidden file cannot be opened, and never passes for empty. */
        add_arguments(arguments, "--ro-bind", point->kind == MOUNT_HIDDEN ? "/dev/null" : path, path);
    }
}

bool mounts_write(struct mounts *mounts, const char *temporary, struct string_list *arguments,
                  struct string_list *writable, struct error *err)
{
    qsort(mounts->points, mounts->count, sizeof *mounts->points, outermost_first);
    CLEANUP(mounts_free) struct mounts chosen = {0};
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount_point point = mounts->points[i], holder = find_holder(&chosen, point.path);
        if (!changes_anything(point.kind, holder.kind))
            continue;
        if (chosen.count >= MOST_MOUNTS)
            return fail(
                err, ERR_TOO_LARGE,
                "Over %d paths would have to be hidden, such as %s. The user can name harmless ones in "
                "the configuration's sandbox.readable.",
                MOST_MOUNTS, point.path);
        if (holder.kind == MOUNT_WRITABLE && point.kind >= MOUNT_FROZEN)
            pin_folders(&chosen, holder, point.path);
        if (point.kind == MOUNT_PRIVATE || point.kind == MOUNT_CACHE || point.kind == MOUNT_WRITABLE)
            string_list_add(writable, point.path);
        append(&chosen, (struct mount_point){xstrdup(point.path), point.kind, point.is_folder,
                                             holder.is_late || point.kind == MOUNT_HIDDEN});
    }
    /* What hides comes last, so that no other mount uncovers it, whatever a job renames meanwhile. */
    for (int late = 0; late <= 1; late++)
        for (size_t i = 0; i < chosen.count; i++)
            if (chosen.points[i].is_late == late)
                write_point(&chosen.points[i], temporary, arguments);
    for (size_t i = 0; i < chosen.count; i++)
        if (chosen.points[i].kind == MOUNT_HIDDEN && chosen.points[i].is_folder)
            add_arguments(arguments, "--remount-ro", chosen.points[i].path, NULL);
    return true;
}
