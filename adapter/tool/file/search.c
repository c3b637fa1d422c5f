#include "tool/file/search.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "tool/file/names.h"
#include "tool/output.h"
#include "workspace/glob.h"
#include "workspace/repository.h"
#include "workspace/walk.h"

enum { TIMEOUT_SECONDS = 60, LONGEST_MATCH = 400, LONGEST_GLOB = 1024 };
enum { LONGEST_RECORD = 32 * 1024 * 1024, LONGEST_DIAGNOSTICS = 16 * 1024 };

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
    if (verdict == VERDICT_DENY || !search->reads_files)
        return verdict != VERDICT_DENY;
    return (verdict != VERDICT_ASK_EACH_TIME || search->is_one_file) && !file_is_reserved(path->real);
}

static void close_file(struct file_search *search)
{
    if (search->options.report == FILE_SEARCH_COUNTS && search->file.matches)
        buf_printf(&search->found, "%s:%" PRId64 "\n", search->file.name, search->file.matches);
    str_assign(&search->file.relative, NULL);
    str_assign(&search->file.name, NULL);
    search->file.matches = search->file.last_line = search->file.last_match = 0;
}

static void open_file(const struct tool_run *run, const char *relative)
{
    struct file_search *search = run->state;
    close_file(search);
    search->file.relative = xstrdup(relative);
    AUTO_WORKSPACE_PATH struct workspace_path path = {
        .given = path_join(run->path.given, search->is_one_file ? "" : relative),
        .real = path_join(search->folder, relative),
        .shown = path_join(search->shown_folder, relative),
        .in_workspace = run->path.in_workspace,
    };
    bool is_taken = !search->options.glob || glob_takes(search->options.glob, relative, &path);
    /* The long path of kept output would take up much of each line. */
    bool is_spill = search->is_one_file && str_starts(run->path.given, run->toolbox->spill_folder);
    if (is_taken && may_show(run, &path))
        search->file.name =
            xstrdup(is_spill ? "output" : workspace_name(&run->toolbox->workspace, path.shown));
    else if (!is_taken && search->reads_files && may_show(run, &path))
        search->files_outside_glob++;
}

/* Of a long line, the part around `column`, which counts from 1. */
static void append_excerpt(struct buf *out, const char *text, size_t length, size_t column)
{
    length -= length && text[length - 1] == '\r';
    size_t from = column > LONGEST_MATCH / 2 && length > LONGEST_MATCH
                      ? utf8_head(text, length, column - LONGEST_MATCH / 4)
                      : 0;
    size_t kept = utf8_head(text + from, length - from, LONGEST_MATCH);
    buf_puts(out, from ? "…" : "");
    buf_add(out, text + from, kept);
    buf_puts(out, from + kept < length ? "…\n" : "\n");
}

static void append_line(struct file_search *search, const char *record, const char *end)
{
    char *at;
    int64_t number = strtoll(record, &at, 10);
    char kind = *at;
    size_t column = kind == ':' ? strtoul(at + 1, &at, 10) : 0;
    at += at < end;
    bool follows = search->file.last_line && number == search->file.last_line + 1;
    if ((search->options.before || search->options.after) && search->found.length && !follows)
        buf_puts(&search->found, "--\n");
    buf_printf(&search->found, "%s%c%" PRId64 "%c", search->file.name, kind, number, kind);
    append_excerpt(&search->found, at, (size_t)(end - at), column);
    search->file.last_line = number;
    if (kind == ':')
        search->file.last_match = number;
    if (search->file.last_match && number - search->file.last_match <= search->options.after)
        search->results_length = search->found.length;
}

/* A record is "./path", or "./path" NUL and then "line:column:text" for a match or "line-text" for context.
 * Any other line is a diagnostic. False if it is one result too many. */
static bool take_line(const struct tool_run *run)
{
    struct file_search *search = run->state;
    struct buf *line = &search->line;
    secret_redact(line);
    const char *path = buf_text(line), *end = path + line->length, *record = path + strlen(path);
    if (!str_starts(path, "./") || (search->reads_files && record == end)) {
        /* A diagnostic on a file says that it matched, which may be a secret. */
        if ((search->is_one_file || !str_starts(path, "./")) &&
            search->diagnostics.length < LONGEST_DIAGNOSTICS)
            buf_printf(&search->diagnostics, "%s\n", path);
        return true;
    }
    record += record < end;
    if (!str_equal(search->file.relative, path + 2))
        open_file(run, path + 2);
    if (!search->file.name)
        return true;
    enum file_search_report report = search->options.report;
    bool is_match = record[strspn(record, "0123456789")] != '-';
    bool is_result = report == FILE_SEARCH_LINES ? is_match : !search->file.matches;
    if (is_result && ++search->results > search->options.limit && search->options.limit)
        return false;
    search->file.matches += is_match;
    if (report == FILE_SEARCH_LINES)
        append_line(search, record, end);
    else if (report == FILE_SEARCH_FILES && is_result)
        buf_printf(&search->found, "%s\n", search->file.name);
    return true;
}

static void finish_early(struct tool_run *run, bool is_at_limit)
{
    struct file_search *search = run->state;
    if (is_at_limit && search->options.report == FILE_SEARCH_LINES)
        buf_truncate(&search->found, search->results_length);
    buf_puts(&search->found,
             is_at_limit ? "[There are more. Raise `limit` to see them.]"
                         : "[The search stopped here. Narrow the pattern or the path to see the rest.]");
    run_finish_text(run, json_text_of(&search->found), false, NULL);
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
        bool is_at_limit = !take_line(run);
        buf_clear(&search->line);
        bytes = feed + 1;
        if (is_at_limit || search->found.length >= OUTPUT_LIMIT) {
            finish_early(run, is_at_limit);
            return false;
        }
    }
    return true;
}

static void explain_nothing(const struct tool_run *run)
{
    struct file_search *search = run->state;
    const char *pattern = json_get_string(run->arguments, "pattern");
    struct buf *out = &search->found;
    buf_puts(out, search->reads_files ? "No matches." : "No files match.");
    if (search->reads_files && (strchr(pattern, '\n') || strstr(pattern, "\\n")))
        buf_puts(out, " A match cannot span lines: look for one of them, with `context`.");
    if (search->files_outside_glob && search->options.glob && strchr(search->options.glob, ',') &&
        !strchr(search->options.glob, '{'))
        buf_puts(out, " Several globs go in braces, as in {*.c,*.h}.");
    if (search->files_outside_glob)
        buf_printf(out, " The glob leaves out %" PRId64 " matching file%s.", search->files_outside_glob,
                   str_plural(search->files_outside_glob));
    if (!search->is_one_file)
        buf_printf(out,
                   " Not looked at: .git, links, %sand ignored or denied files. `path` can name a file or an "
                   "ignored folder.",
                   search->reads_files ? "binary files, secrets such as .env, " : "the names of folders, ");
}

static void on_ended(void *ctx, struct job_end end)
{
    struct tool_run *run = ctx;
    struct file_search *search = run->state;
    struct buf *found = &search->found;
    close_file(search);
    bool is_cut = end.timed_out || !WIFEXITED(end.status);
    /* Code 2 without a diagnostic only says that some file could not be opened. */
    bool failed = is_cut || (WEXITSTATUS(end.status) > 1 && search->diagnostics.length && !found->length);
    if (is_cut)
        buf_puts(found, "[The search did not finish. Try a smaller folder or a simpler pattern.]");
    else if (!found->length && search->diagnostics.length)
        buf_puts(found, search->diagnostics.data);
    else if (!found->length)
        explain_nothing(run);
    run_finish_text(run, json_text_of(found), failed, NULL);
}

static struct job *start_child(struct tool_run *run, const struct walk_request *request, bool in_repository,
                               struct error *err)
{
    static const struct job_events events = {on_output, on_ended};
    /* ripgrep can stop its climb for ignore files at a repository's root or at once, but nowhere else. */
    bool suits_ripgrep = in_repository || request->file || str_equal(request->top, request->folder);
    AUTO_FREE char *ripgrep = suits_ripgrep ? workspace_find_program(&run->toolbox->workspace, "rg") : NULL;
    AUTO_FREE char *target = xasprintf("./%s", request->file ? request->file : "");
    AUTO_FREE char *regex = request->regex ? xasprintf("--regexp=%s", request->regex) : NULL;
    AUTO_FREE char *before = xasprintf("-B%d", request->before), *after = xasprintf("-A%d", request->after);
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
        "--column",
        "--no-context-separator",
        "--auto-hybrid-regex", /* PCRE2 for look-around, as without ripgrep */
        before,
        after,
        NULL};
    struct child_options options = {
        .argv = argv, .cwd = request->folder, .function = ripgrep ? NULL : walk_main, .argument = request};
    return job_start(run->toolbox->loop, options, TIMEOUT_SECONDS, &events, run, err);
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

void file_search_start(struct tool_run *run, const char *regex, struct file_search_options options)
{
    struct file_search *search = run->state;
    struct error err;
    if (options.glob && strlen(options.glob) > LONGEST_GLOB) {
        run_fail(run, "A glob may have at most %d bytes.", LONGEST_GLOB);
        return;
    }
    if (inspect_target(run->path.real, &search->is_one_file, &err)) {
        search->reads_files = regex != NULL;
        search->options = options;
        search->folder = folder_of(run->path.real, search->is_one_file);
        search->shown_folder = folder_of(run->path.shown, search->is_one_file);
        const char *file = search->is_one_file ? path_below(search->folder, run->path.real) : NULL;
        AUTO_FREE char *repository = repository_root(search->folder);
        const struct workspace_folder *root =
            workspace_find(&run->toolbox->workspace, search->folder, WORKSPACE_ROOT);
        const char *top = repository ? repository : root ? root->real : search->folder;
        search->job = start_child(
            run, &(struct walk_request){top, search->folder, file, regex, options.before, options.after},
            repository, &err);
    }
    if (search->job)
        return;
    AUTO_BUF struct buf similar = {0};
    if (err.kind == ERR_SYSTEM && err.number == ENOENT)
        names_append_similar(run, &similar);
    run_fail(run, "%s%s", err.text, buf_text(&similar));
}

void file_search_stop(struct tool_run *run)
{
    struct file_search *search = run->state;
    job_stop(search->job);
    free(search->folder);
    free(search->shown_folder);
    close_file(search);
    buf_free(&search->line);
    buf_free(&search->found);
    buf_free(&search->diagnostics);
}
