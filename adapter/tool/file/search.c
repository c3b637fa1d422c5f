#include "tool/file/search.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "tool/output.h"
#include "workspace/glob.h"
#include "workspace/repository.h"
#include "workspace/walk.h"

enum { TIMEOUT_SECONDS = 60, LONGEST_RECORD = 16 * 1024, LONGEST_MATCH = 400, LONGEST_GLOB = 1024 };

static bool glob_takes(const char *glob, const char *relative, const struct workspace_path *path)
{
    if (*glob == '!')
        return !glob_takes(glob + 1, relative, path);
    if (*glob == '/')
        return glob_match_braces(glob, path->shown) || glob_match_braces(glob, path->real);
    return glob_match_braces(str_starts(glob, "./") ? glob + 1 : glob, relative);
}

/* Permission to search a folder is not permission to read the secrets in it. Their names may be listed. */
static bool may_show(const struct tool_run *run, const struct workspace_path *path)
{
    const struct file_search *search = run->state;
    struct error ignored;
    struct tool_action action = {.tool = run->tool->name, .effect = EFFECT_READ, .path = path};
    enum verdict verdict = run_judge(run, &action, &ignored);
    if (verdict == VERDICT_DENY || !search->regex)
        return verdict != VERDICT_DENY;
    return (verdict != VERDICT_ASK_EACH_TIME || search->is_one_file) && !file_is_protected(path->real);
}

static bool is_wanted(const struct tool_run *run, const char *relative)
{
    struct file_search *search = run->state;
    if (str_equal(search->last_file, relative))
        return search->last_is_wanted;
    AUTO_WORKSPACE_PATH struct workspace_path path = {
        .given = path_join(run->path.given, search->is_one_file ? "" : relative),
        .real = path_join(search->folder, relative),
        .shown = path_join(search->shown_folder, relative),
        .in_workspace = run->path.in_workspace,
    };
    str_assign(&search->last_file, relative);
    search->last_is_wanted =
        (!search->glob || glob_takes(search->glob, relative, &path)) && may_show(run, &path);
    return search->last_is_wanted;
}

/* A record is "./path", or "./path" NUL "number:text". Any other line is a diagnostic. */
static void take_line(const struct tool_run *run)
{
    struct file_search *search = run->state;
    struct buf *line = &search->line;
    secret_redact(line);
    const char *path = buf_text(line);
    size_t path_length = strlen(path);
    if (!str_starts(path, "./") || (search->regex && path_length == line->length)) {
        /* A diagnostic on a file says that it matched, which may be a secret. */
        if ((search->is_one_file || !str_starts(path, "./")) && search->diagnostics.length < LONGEST_RECORD)
            buf_printf(&search->diagnostics, "%s\n", path);
        return;
    }
    if (!is_wanted(run, path + 2))
        return;
    AUTO_FREE char *shown = path_join(search->shown_folder, path + 2);
    buf_puts(&search->found, workspace_name(&run->toolbox->workspace, shown));
    if (search->regex) {
        const char *match = path + path_length + 1;
        size_t length = line->length - path_length - 1;
        length -= length && match[length - 1] == '\r';
        size_t kept = utf8_head(match, length, LONGEST_MATCH);
        buf_putc(&search->found, ':');
        buf_add(&search->found, match, kept);
        buf_puts(&search->found, kept < length ? "…" : "");
    }
    buf_putc(&search->found, '\n');
}

static bool on_output(void *ctx, const char *bytes, size_t length)
{
    struct tool_run *run = ctx;
    struct file_search *search = run->state;
    for (const char *end = bytes + length; bytes < end;) {
        const char *feed = memchr(bytes, '\n', (size_t)(end - bytes));
        size_t size = (size_t)((feed ? feed : end) - bytes);
        if (search->line.length < LONGEST_RECORD)
            buf_add(&search->line, bytes, size);
        if (!feed)
            break;
        take_line(run);
        buf_truncate(&search->line, 0);
        bytes = feed + 1;
        if (search->found.length >= OUTPUT_LIMIT) {
            buf_puts(&search->found,
                     "[The search stopped here. Narrow the pattern or the path to see the rest.]");
            run_finish_text(run, json_text_of(&search->found), false, NULL);
            return false;
        }
    }
    return true;
}

static void on_ended(void *ctx, struct job_end end)
{
    struct tool_run *run = ctx;
    struct file_search *search = run->state;
    struct buf *found = &search->found;
    search->job = NULL;
    bool is_cut = end.timed_out || !WIFEXITED(end.status);
    /* Code 2 without a diagnostic only says that some file could not be opened. */
    bool failed = is_cut || (WEXITSTATUS(end.status) > 1 && search->diagnostics.length && !found->length);
    if (is_cut)
        buf_puts(found, "[The search did not finish. Try a smaller folder or a simpler pattern.]");
    else if (!found->length && search->diagnostics.length)
        buf_puts(found, search->diagnostics.data);
    else if (!found->length)
        buf_puts(found, search->regex ? "No matches." : "No files match.");
    run_finish_text(run, json_text_of(found), failed, NULL);
}

static struct job *start_child(struct tool_run *run, const struct walk_request *request, bool in_repository,
                               struct error *err)
{
    static const struct job_events events = {on_output, on_ended};
    /* ripgrep can stop its climb for ignore files at a repository's root or at once, but nowhere else. */
    bool suits_ripgrep = in_repository || request->file || str_equal(request->top, request->folder);
    AUTO_FREE char *ripgrep = suits_ripgrep ? path_find_program("rg") : NULL;
    AUTO_FREE char *target = xasprintf("./%s", request->file ? request->file : "");
    AUTO_FREE char *regex = request->regex ? xasprintf("--regexp=%s", request->regex) : NULL;
    const char *argv[] = {
        ripgrep ? ripgrep : "the search",
        "--no-config",
        "--no-messages",
        "--no-ignore-messages",
        "--hidden",
        "--glob=!.git",
        "--glob=!*\n*", /* a record ends at a line feed, so such a name would pose as another */
        "--sort=path",
        in_repository ? "--require-git" : "--no-require-git",
        in_repository ? "--ignore-parent" : "--no-ignore-parent",
        "--with-filename",
        "--line-number",
        "--crlf",
        target,
        regex ? regex : "--files",
        regex ? "--null" : NULL,
        NULL};
    struct child_options options = {
        .argv = argv, .cwd = request->folder, .function = ripgrep ? NULL : walk_main, .argument = request};
    return job_start(&run->toolbox->jobs, run->toolbox->loop, options, TIMEOUT_SECONDS, &events, run, err);
}

static bool inspect_target(const char *path, bool *is_file, struct error *err)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return fail_errno(err, "Cannot search %s", path);
    *is_file = !S_ISDIR(info.st_mode);
    if (*is_file && strchr(strrchr(path, '/'), '\n'))
        return fail(err, ERR_INVALID, "A file with a line break in its name cannot be searched. Use read.");
    CLEANUP(fd_close) int fd = *is_file ? file_open(path, err) : -1;
    return !*is_file || fd >= 0;
}

static char *folder_of(const char *path, bool is_file)
{
    return is_file ? path_parent(path) : xstrdup(path);
}

void search_start(struct tool_run *run, const char *regex, const char *glob)
{
    struct file_search *search = run->state;
    struct error err;
    if (glob && strlen(glob) > LONGEST_GLOB) {
        run_fail(run, "A glob may have at most %d bytes.", LONGEST_GLOB);
        return;
    }
    if (inspect_target(run->path.real, &search->is_one_file, &err)) {
        search->regex = regex;
        search->glob = glob;
        search->folder = folder_of(run->path.real, search->is_one_file);
        search->shown_folder = folder_of(run->path.shown, search->is_one_file);
        const char *file = search->is_one_file ? path_below(search->folder, run->path.real) : NULL;
        AUTO_FREE char *repository = repository_root(search->folder);
        const struct workspace_folder *root =
            workspace_find(&run->toolbox->workspace, search->folder, WORKSPACE_ROOT);
        const char *top = repository ? repository : root ? root->real : search->folder;
        search->job =
            start_child(run, &(struct walk_request){top, search->folder, file, regex}, repository, &err);
    }
    if (!search->job)
        run_fail(run, "%s", err.text);
}

void search_stop(struct tool_run *run)
{
    struct file_search *search = run->state;
    job_stop(search->job);
    free(search->folder);
    free(search->shown_folder);
    free(search->last_file);
    buf_free(&search->line);
    buf_free(&search->found);
    buf_free(&search->diagnostics);
}
