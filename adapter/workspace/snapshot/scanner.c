/* A scan has two passes. The walk compares each path's stat with the last one, and lists those that differ.
 * Then those are copied, the shallow ones first, so that a folder of dependencies cannot use up the budget.
 */
#include "workspace/snapshot/scanner.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "workspace/ignore.h"
#include "workspace/repository.h"
#include "workspace/snapshot/copies.h"

enum {
    MOST_PATHS = 250 * 1000,
    MOST_COPIES = 20 * 1000, /* in one scan, as the next is */
    MOST_COPIED_BYTES = 256 * 1024 * 1024,
    WORN_BYTES = 1024 * 1024 * 1024,
    MOST_PATHS_IN_NEW_FOLDER = 2000, /* a larger one is an installation or a build */
    SMALL_REPOSITORY = 2000,         /* files */
    SMALL_FILE = 256 * 1024,
    /* Of what git ignores, a little is recorded, such as the caches of a test run or an editor's settings. */
    SMALL_IGNORED_FOLDER = 200, /* paths */
    MOST_IGNORED_PATHS = 2000,  /* in such folders */
    LARGEST_IGNORED_FILE = 1024 * 1024,
    MOST_IGNORED_BYTES = 8 * 1024 * 1024, /* in the first scan, and again in all others together */
};

static const double longest_walk_seconds = 10;

struct stamp {
    int64_t mtime, ctime;
    uint32_t inode, size;
};

struct path_node {
    char *name;
    struct stamp stamp;
    struct file_copy copy;
    bool is_tracked;             /* by git, or holds something that is: ignore rules do not apply */
    bool is_recent;              /* it could change again and keep its stamp, so the next scan looks again */
    bool is_ignored;             /* a folder that is walked only while it is small */
    bool is_listed;              /* a folder whose entries are known */
    struct path_node **children; /* by name */
    size_t count;
};

struct scanner {
    struct scanner_options options;
    struct copies *copies;
    struct path_node *roots;
    struct path_node above; /* has the `.git` of each repository that a root lies in, by its whole path */
    struct git **repositories;
    size_t repository_count;
    bool has_scanned;
    size_t ignored_bytes;
};

struct difference {
    char *path;
    size_t depth, root_length;
    struct file_copy before;
    struct path_node *node; /* NULL if the path has gone */
    int after_mode;         /* as the walk saw it */
    bool is_ignored;
    bool is_quiet; /* only our knowledge has changed, or too much to record */
};

struct scan {
    struct scanner *scanner;
    int64_t began_at;
    double deadline;
    struct buf path;
    size_t depth, root_length, paths, ignored_paths;
    bool is_in_ignored;
    struct ignore_rules ignores;
    struct difference *differences;
    size_t count, room;
};

/* Nodes */

static void drop_children(struct path_node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        drop_children(node->children[i]);
        free(node->children[i]->name);
        free(node->children[i]);
    }
    free(node->children);
    node->children = NULL;
    node->count = 0;
    node->is_listed = false;
}

/* The index of the child with this name, or else the one that it would get. */
static size_t child_place(const struct path_node *folder, const char *name, bool *exists)
{
    size_t low = 0, high = folder->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const int order = strcmp(folder->children[middle]->name, name);
        if (!order)
            return *exists = true, middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return *exists = false, low;
}

static bool has_child(const struct path_node *folder, const char *name)
{
    bool exists;
    child_place(folder, name, &exists);
    return exists;
}

static struct path_node *child_named(struct path_node *folder, const char *name)
{
    bool exists;
    const size_t at = child_place(folder, name, &exists), size = sizeof(struct path_node *);
    if (exists)
        return folder->children[at];
    folder->children = xrealloc(folder->children, (folder->count + 1) * size);
    memmove(folder->children + at + 1, folder->children + at, (folder->count++ - at) * size);
    folder->children[at] = xzalloc(sizeof(struct path_node));
    folder->children[at]->name = xstrdup(name);
    return folder->children[at];
}

/* Git's index, as if it were an earlier scan */

struct index_reading {
    struct path_node *folder;
    size_t files;
};

static void add_tracked(void *ctx, const struct git_entry *entry)
{
    struct index_reading *reading = ctx;
    struct path_node *node = reading->folder;
    AUTO_FREE char *names = xstrdup(entry->path);
    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, "/");
        if (!*name || str_equal(name, ".") || str_equal(name, ".."))
            return;
        node = child_named(node, name);
        node->is_tracked = true;
    }
    reading->files++;
    if (!entry->object)
        return;
    node->stamp = (struct stamp){entry->mtime, entry->ctime, entry->inode, entry->size};
    node->copy = (struct file_copy){.mode = S_IFREG, .size = entry->size};
    snprintf(node->copy.object, sizeof node->copy.object, "%s", entry->object);
}

/* A small repository's files are copied all the same, so that they outlast a command that deletes `.git`. */
static void adopt_objects(struct path_node *node, struct git *git, bool is_small)
{
    if (*node->copy.object && !node->copy.git) {
        node->copy.git = git;
        if (is_small && node->copy.size <= SMALL_FILE)
            node->copy = (struct file_copy){0};
    }
    for (size_t i = 0; i < node->count; i++)
        adopt_objects(node->children[i], git, is_small);
}

static void read_index(struct scanner *scanner, struct path_node *folder, const char *path)
{
    struct index_reading reading = {.folder = folder};
    struct git *git = git_open(path, add_tracked, &reading);
    if (!git)
        return;
    adopt_objects(folder, git, reading.files <= SMALL_REPOSITORY);
    scanner->repositories =
        xrealloc(scanner->repositories, (scanner->repository_count + 1) * sizeof(struct git *));
    scanner->repositories[scanner->repository_count++] = git;
}

/* The walk */

static struct difference *note(struct scan *scan, struct path_node *node, int after_mode, bool is_quiet)
{
    if (scan->count == scan->room) {
        scan->room = 2 * scan->room + 16;
        scan->differences = xrealloc(scan->differences, scan->room * sizeof *scan->differences);
    }
    scan->differences[scan->count] = (struct difference){.path = xstrdup(scan->path.data),
                                                         .depth = scan->depth,
                                                         .root_length = scan->root_length,
                                                         .before = node->copy,
                                                         .node = after_mode ? node : NULL,
                                                         .after_mode = after_mode,
                                                         .is_quiet = is_quiet};
    node->copy = (struct file_copy){.mode = after_mode};
    return &scan->differences[scan->count++];
}

static size_t enter(struct scan *scan, const char *name)
{
    const size_t length = scan->path.length;
    buf_putc(&scan->path, '/');
    buf_puts(&scan->path, name);
    scan->depth++;
    return length;
}

static void leave(struct scan *scan, size_t length)
{
    buf_truncate(&scan->path, length);
    scan->depth--;
}

static void note_children_gone(struct scan *scan, struct path_node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        const size_t length = enter(scan, node->children[i]->name);
        note_children_gone(scan, node->children[i]);
        if (node->children[i]->copy.mode)
            note(scan, node->children[i], 0, false);
        leave(scan, length);
    }
    drop_children(node);
}

/* Takes the new stamp, and says whether it differs. The ctime shows an edit that put the mtime back. */
static bool restamp(const struct scan *scan, struct path_node *node, const struct stat *info)
{
    const struct stamp old = node->stamp,
                       new = {git_nanoseconds(FILE_MTIME(*info)), git_nanoseconds(FILE_CTIME(*info)),
                              (uint32_t)info->st_ino, (uint32_t)info->st_size};
    /* The kernel's clock ticks at least every 10 ms, and some file systems count in units of two seconds. */
    const int64_t tick = FILE_CTIME(*info).tv_nsec ? 20 * INT64_C(1000000) : 2 * INT64_C(1000000000);
    node->stamp = new;
    node->is_recent = new.ctime > scan->began_at - tick;
    return old.mtime != new.mtime || old.ctime != new.ctime || old.inode != new.inode || old.size != new.size;
}

static bool is_overdue(const struct scan *scan)
{
    return scan->paths > MOST_PATHS || clock_monotonic() > scan->deadline;
}

static bool list_entries(struct scan *scan, struct path_node *folder, int fd)
{
    DIR *entries = fdopendir(dup(fd));
    if (!entries)
        return false;
    AUTO_STRING_LIST struct string_list names = {0};
    for (const struct dirent *entry; scan->paths + names.count <= MOST_PATHS && (entry = readdir(entries));)
        if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, "..") &&
            !has_child(folder, entry->d_name))
            string_list_add(&names, entry->d_name);
    closedir(entries);
    /* In order, so that a large new folder is filled from its end. */
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, str_compare_items);
    for (size_t i = 0; i < names.count; i++)
        child_named(folder, names.items[i]);
    return folder->is_listed = true;
}

static bool visit(struct scan *scan, struct path_node *node, int folder_fd, bool is_quiet);

static void visit_entries(struct scan *scan, struct path_node *folder, int fd, bool is_quiet)
{
    const bool is_repository = has_child(folder, ".git");
    if (is_repository && scan->depth && !scan->scanner->has_scanned)
        read_index(scan->scanner, folder, scan->path.data);
    const struct ignore_rule *outer = ignore_mark(&scan->ignores);
    if (is_repository || has_child(folder, ".gitignore"))
        ignore_read(&scan->ignores, scan->path.data, IGNORE_AS_GIT);
    scan->paths += folder->count;
    size_t kept = 0;
    for (size_t i = 0; i < folder->count; i++) {
        struct path_node *child = folder->children[i];
        const size_t length = enter(scan, child->name);
        if (visit(scan, child, fd, is_quiet)) {
            folder->children[kept++] = child;
        } else {
            free(child->name);
            free(child);
        }
        leave(scan, length);
    }
    folder->count = kept;
    ignore_drop(&scan->ignores, outer);
}

/* Of a large new folder only the name is recorded. */
static void limit_new_folder(struct scan *scan, size_t first)
{
    size_t recorded = 0;
    for (size_t i = first; i < scan->count; i++)
        recorded += !scan->differences[i].is_quiet;
    if (recorded <= MOST_PATHS_IN_NEW_FOLDER)
        return;
    scan->differences[first].after_mode = UNRECORDED_TOO_MANY;
    for (size_t i = first + 1; i < scan->count; i++)
        scan->differences[i].is_quiet = true;
}

/* Counts the paths below a folder, but not far past `limit`. */
static size_t count_paths(int parent_fd, const char *name, size_t limit)
{
    const int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    size_t count = 0;
    for (const struct dirent *entry; entries && count <= limit && (entry = readdir(entries));)
        if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, "..") && ++count <= limit)
            count += entry->d_type == DT_REG ? 0 : count_paths(fd, entry->d_name, limit - count);
    if (entries)
        closedir(entries);
    return count;
}

static bool admits_ignored(struct scan *scan, const struct path_node *node, int parent_fd)
{
    const size_t count = scan->ignored_paths < MOST_IGNORED_PATHS
                             ? count_paths(parent_fd, node->name, SMALL_IGNORED_FOLDER)
                             : SIZE_MAX;
    scan->ignored_paths += count <= SMALL_IGNORED_FOLDER ? count + 1 : 0;
    return count <= SMALL_IGNORED_FOLDER;
}

static void visit_folder(struct scan *scan, struct path_node *node, int parent_fd, const struct stat *info,
                         bool is_quiet)
{
    const bool was_unseen = node->copy.mode < 0 && !node->stamp.inode;
    const bool is_new = !was_unseen && version_kind(node->copy.mode) != S_IFDIR;
    if (is_new || was_unseen)
        node->is_ignored = scan->depth && !scan->is_in_ignored && !node->is_tracked &&
                           ignore_matches(&scan->ignores, scan->path.data, true);
    if (node->is_ignored && (was_unseen || !admits_ignored(scan, node, parent_fd))) {
        drop_children(node);
        node->stamp = (struct stamp){0};
        if (!was_unseen)
            note(scan, node, UNRECORDED_IGNORED, is_quiet);
        return;
    }
    /* What was there all along, unseen, must not pass for new. */
    is_quiet |= was_unseen;
    const size_t first = scan->count;
    if (node->copy.mode != (int)info->st_mode)
        note(scan, node, (int)info->st_mode, is_quiet);
    is_quiet |= !is_new && !node->is_listed;

    CLEANUP(fd_close) int fd = openat(parent_fd, node->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const bool was_recent = node->is_recent;
    if (fd < 0 || is_overdue(scan))
        return;
    const bool has_new_entries = restamp(scan, node, info) || was_recent || !node->is_listed;
    if (has_new_entries && !list_entries(scan, node, fd))
        return;
    scan->is_in_ignored |= node->is_ignored;
    visit_entries(scan, node, fd, is_quiet);
    scan->is_in_ignored &= !node->is_ignored;
    if (is_new)
        limit_new_folder(scan, first);
}

/* A repository is never entered. Its log shows whether HEAD has moved. */
static void visit_repository(struct scan *scan, struct path_node *node, bool is_quiet)
{
    struct stat log = {0};
    AUTO_FREE char *root = path_parent(scan->path.data);
    AUTO_STRING_LIST struct string_list folders = repository_git_folders(root);
    AUTO_FREE char *log_path = path_join(folders.items[0], "logs/HEAD");
    lstat(log_path, &log);
    if (!node->copy.mode || node->stamp.size != (uint32_t)log.st_size)
        note(scan, node, UNRECORDED_REPOSITORY, is_quiet);
    node->stamp.size = (uint32_t)log.st_size;
}

static void visit_file(struct scan *scan, struct path_node *node, const struct stat *info, bool is_quiet)
{
    const bool was_recent = node->is_recent, differs = restamp(scan, node, info) || !node->copy.mode;
    if (*node->copy.object && !differs) /* git knows only whether it is executable */
        node->copy.mode = (int)info->st_mode;
    else if (differs || (was_recent && node->copy.mode > 0))
        note(scan, node, (int)info->st_mode, is_quiet)->is_ignored =
            scan->is_in_ignored ||
            (!node->is_tracked && ignore_matches(&scan->ignores, scan->path.data, false));
}

/* False if the path has gone. */
static bool visit(struct scan *scan, struct path_node *node, int folder_fd, bool is_quiet)
{
    struct stat info;
    const bool exists = fstatat(folder_fd, node->name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && errno != ENOENT) {
        if (!node->copy.mode) /* or it would pass for new once its folder can be searched */
            node->copy.mode = UNRECORDED_UNREADABLE;
        return true;
    }
    const char *store = scan->scanner->options.store;
    const bool is_ours = str_starts(scan->path.data, store) && strchr("-.", scan->path.data[strlen(store)]);
    const bool counts =
        exists && !is_ours && (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode) || S_ISDIR(info.st_mode));
    if (!counts || !S_ISDIR(info.st_mode))
        note_children_gone(scan, node);
    if (!counts && node->copy.mode)
        note(scan, node, 0, is_quiet);
    if (!counts)
        return false;
    if (str_equal(node->name, ".git"))
        visit_repository(scan, node, is_quiet);
    else if (S_ISDIR(info.st_mode))
        visit_folder(scan, node, folder_fd, &info, is_quiet);
    else
        visit_file(scan, node, &info, is_quiet);
    return true;
}

static void walk_root(struct scan *scan, struct path_node *root)
{
    AUTO_FREE char *repository = repository_root(root->name);
    if (repository && !scan->scanner->has_scanned)
        read_index(scan->scanner, root, root->name);
    if (repository)
        ignore_read_above(&scan->ignores, repository, root->name, IGNORE_AS_GIT);
    if (repository && !str_equal(repository, root->name)) {
        buf_clear(&scan->path);
        buf_printf(&scan->path, "%s/.git", repository);
        scan->root_length = 0;
        visit_repository(scan, child_named(&scan->scanner->above, scan->path.data), false);
    }
    scan->root_length = root == scan->scanner->roots ? strlen(root->name) : 0;
    buf_clear(&scan->path);
    buf_puts(&scan->path, root->name);
    visit(scan, root, AT_FDCWD, false);
    ignore_drop(&scan->ignores, NULL);
}

/* Copying */

struct copy_budget {
    size_t files, bytes;
    size_t uncovered;
    const char *example;
};

/* What git ignores is mostly built, but a small text may be the user's own notes or settings. */
static int read_now(const struct scan *scan, const struct difference *d, struct copy_budget *budget,
                    struct buf *content)
{
    if (d->after_mode <= 0 || S_ISDIR((mode_t)d->after_mode))
        return d->after_mode;
    const bool is_spent = budget->files >= MOST_COPIES || budget->bytes >= MOST_COPIED_BYTES ||
                          clock_monotonic() > scan->deadline;
    int mode = is_spent ? UNRECORDED_TOO_MANY
                        : version_read(d->path, d->is_ignored ? LARGEST_IGNORED_FILE : LARGEST_RECORDED_FILE,
                                       content);
    const bool is_built =
        d->is_ignored && (content->length > SMALL_FILE || memchr(buf_text(content), '\0', content->length));
    scan->scanner->ignored_bytes += is_built ? content->length : 0;
    if (d->is_ignored && (mode < 0 || (is_built && scan->scanner->ignored_bytes > MOST_IGNORED_BYTES)))
        return UNRECORDED_IGNORED;
    if ((mode == UNRECORDED_TOO_MANY || mode == UNRECORDED_LARGE) && !budget->uncovered++)
        budget->example = d->path;
    budget->files++;
    budget->bytes += content->length;
    return version_withhold(d->path, mode, content);
}

static void copy_and_record(struct scan *scan, const struct difference *d, struct copy_budget *budget,
                            struct journal *journal)
{
    struct copies *copies = scan->scanner->copies;
    AUTO_BUF struct buf before = {0}, after = {0};
    const bool is_recorded = journal && !d->is_quiet;
    const int after_mode = read_now(scan, d, budget, &after);
    int before_mode =
        is_recorded || !*d->before.object ? copies_read(copies, &d->before, &before) : UNRECORDED_UNREADABLE;
    if (*d->before.object)
        before_mode = version_withhold(d->path, before_mode, &before);
    const bool is_same = after_mode >= 0 && before_mode == after_mode && before.length == after.length &&
                         memcmp(buf_text(&before), buf_text(&after), after.length) == 0;
    if (d->node && !S_ISDIR((mode_t)version_kind(d->node->copy.mode)))
        d->node->copy = is_same ? d->before : copies_add(copies, after_mode, &after);
    if (is_recorded && !is_same)
        journal_write(journal, &(struct journal_entry){d->path, d->root_length, before_mode, after_mode,
                                                       version_content(before_mode, &before),
                                                       version_content(after_mode, &after)});
}

static int by_depth(const void *a, const void *b)
{
    const struct difference *x = a, *y = b;
    return (x->depth > y->depth) - (x->depth < y->depth);
}

bool scanner_scan(struct scanner *scanner, struct journal *journal, struct buf *uncovered, struct error *err)
{
    struct scan scan = {.scanner = scanner,
                        .began_at = clock_now() * 1000000,
                        .deadline = clock_monotonic() + longest_walk_seconds};
    for (size_t i = 0; i < scanner->options.roots->count; i++)
        walk_root(&scan, &scanner->roots[i]);

    const bool is_whole = !is_overdue(&scan);

    struct copy_budget budget = {0};
    scan.deadline = clock_monotonic() + longest_walk_seconds;
    if (scan.count)
        qsort(scan.differences, scan.count, sizeof *scan.differences, by_depth);
    for (size_t i = 0; is_whole && i < scan.count; i++)
        copy_and_record(&scan, &scan.differences[i], &budget, journal);
    if (!scanner->has_scanned)
        scanner->ignored_bytes = 0;
    scanner->has_scanned = true;
    if (budget.uncovered)
        buf_printf(uncovered,
                   "Undo does not cover %zu file%s here that %s too large or too many to copy, such as %s.",
                   budget.uncovered, str_plural((int64_t)budget.uncovered),
                   budget.uncovered == 1 ? "is" : "are", budget.example);
    for (size_t i = 0; i < scanner->repository_count; i++)
        git_rest(scanner->repositories[i]);
    for (size_t i = 0; i < scan.count; i++)
        free(scan.differences[i].path);
    free(scan.differences);
    buf_free(&scan.path);
    return is_whole || fail(err, ERR_TOO_LARGE, "%s holds too many files to watch.", scanner->roots[0].name);
}

struct scanner *scanner_new(const struct scanner_options *options, struct error *err)
{
    struct copies *copies = copies_new(options->scratch, err);
    if (!copies)
        return NULL;
    struct scanner *scanner = xmalloc(sizeof *scanner);
    *scanner = (struct scanner){.options = *options,
                                .copies = copies,
                                .roots = xzalloc(options->roots->count * sizeof *scanner->roots)};
    for (size_t i = 0; i < options->roots->count; i++)
        scanner->roots[i].name = options->roots->items[i];
    return scanner;
}

void scanner_free(struct scanner *scanner)
{
    if (!scanner)
        return;
    for (size_t i = 0; i < scanner->options.roots->count; i++)
        drop_children(&scanner->roots[i]);
    drop_children(&scanner->above);
    for (size_t i = 0; i < scanner->repository_count; i++)
        git_free(scanner->repositories[i]);
    copies_free(scanner->copies);
    free(scanner->repositories);
    free(scanner->roots);
    free(scanner);
}

bool scanner_is_worn(const struct scanner *scanner)
{
    return copies_size(scanner->copies) > WORN_BYTES;
}

bool scanner_is_in_ignored(const struct scanner *scanner, const char *path)
{
    const struct path_node *node = scanner->roots;
    AUTO_FREE char *names = xstrdup(path_below(node->name, path));
    bool exists = true;
    for (char *rest = names; rest && exists && !node->is_ignored;) {
        const size_t at = child_place(node, strsep(&rest, "/"), &exists);
        node = exists ? node->children[at] : node;
    }
    return node->is_ignored;
}
