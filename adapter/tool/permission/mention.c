#include "tool/permission/mention.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "tool/permission/cmdline.h"
#include "workspace/wildcard.h"

enum { MOST_FOLDERS = 16 };

struct mention_search {
    const struct workspace *workspace;
    struct string_list folders; /* that the line may be in by now */
    bool is_lost;               /* it may be anywhere, so that no name can be looked up */
    struct string_list found;
};

static bool add_matches(struct mention_search *search, const char *folder, const char *word)
{
    AUTO_BUF struct buf escaped = {0};
    wildcard_append_escaped(&escaped, folder, "\\*?[{");
    AUTO_FREE char *pattern = path_absolute(escaped.data, word);
    glob_t matches = {0};
    glob(pattern, GLOB_BRACE, NULL, &matches);
    const size_t count = matches.gl_pathc;
    for (size_t i = 0; i < count; i++)
        string_list_add(&search->found, matches.gl_pathv[i]);
    globfree(&matches);
    return count;
}

/* `counts_unseen` is for a word that may name a file to be made. */
static void check_word(struct mention_search *search, const char *word, bool counts_unseen)
{
    for (size_t i = 0; i < search->folders.count; i++) {
        AUTO_FREE char *absolute = path_absolute(search->folders.items[i], word);
        AUTO_WORKSPACE_PATH struct workspace_path path = {0};
        struct error ignored;
        struct stat info;
        if (!workspace_locate(search->workspace, absolute, &path, &ignored) ||
            !workspace_is_sensitive(search->workspace, &path))
            continue;
        if (lstat(absolute, &info) == 0 || (!add_matches(search, search->folders.items[i], word) &&
                                            (counts_unseen || search->is_lost || strchr(word, '$'))))
            string_list_add(&search->found, path.shown);
    }
}

/* These leave files out. */
static bool is_exclusion(const char *option)
{
    return str_starts(option, "--exclude") || str_starts(option, "--ignore=") ||
           str_is_listed(option, "--ignore --ignore-dir");
}

/* Where the first word that is no option is text to look for, its index; else 0. */
static size_t find_search_text(const struct string_list *words)
{
    size_t at = words->count > 1 && str_equal(words->items[0], "git");
    if (!words->count || !str_is_listed(path_name(words->items[at]), "grep egrep fgrep rg"))
        return 0;
    /* An option that takes a value may supply the text, and then every other word is a file. */
    for (size_t i = at + 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (*word == '-' && (word[1] == '-' ? str_starts(word, "--reg") || str_starts(word, "--file")
                                            : strpbrk(word, "efg") != NULL))
            return 0;
    }
    for (at++; at < words->count; at++)
        if (*words->items[at] != '-')
            return str_starts(words->items[at - 1], "--") && !strchr(words->items[at - 1], '=') ? 0 : at;
    return 0;
}

static void check_command(struct mention_search *search, const struct cmdline_command *command)
{
    const struct string_list *words = &command->operands;
    const size_t text = find_search_text(words);
    const bool only_looks =
        words->count && str_is_listed(path_name(words->items[0]), "grep egrep fgrep rg jq echo printf");
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value = strchr(word, '=');
        const bool is_pruned =
            i > 1 && str_is_listed(words->items[i - 1], "-path -name") &&
            (str_is_listed(words->items[i - 2], "-not !") || str_equal(words->items[i + 1], "-prune"));
        if ((i && i == text) || is_exclusion(word) || is_pruned ||
            (i && is_exclusion(words->items[i - 1]) && !strchr(words->items[i - 1], '=')))
            continue;
        value = value ? value + 1 : word;
        /* `row.key` is more likely code than a new file, unlike `.envrc` or `certs/a.key`. */
        check_word(search, value, !only_looks && (*value == '.' || strchr(value, '/')));
    }
    for (size_t i = 0; i < command->targets.count; i++)
        check_word(search, command->targets.items[i], true);
}

static void follow_cd(struct mention_search *search, const struct string_list *words)
{
    if (!string_list_has(words, "cd") && !string_list_has(words, "pushd"))
        return;
    if (words->count != 2 || search->folders.count >= MOST_FOLDERS || strpbrk(words->items[1], "$*?[{")) {
        search->is_lost = true;
        return;
    }
    for (size_t i = 0, count = search->folders.count; i < count; i++)
        string_list_take(&search->folders, path_absolute(search->folders.items[i], words->items[1]));
}

static char *unquote(char *name)
{
    const size_t length = strlen(name);
    if (length < 2 || name[0] != '"' || name[length - 1] != '"')
        return name;
    name[length - 1] = '\0';
    return name + 1;
}

/* A message may speak of any file. But a name on a line of its own may be read as part of a list. */
static void check_lone_names(struct mention_search *search, const char *document)
{
    AUTO_FREE char *lines = xstrdup(document);
    for (char *rest = lines, *line; (line = strsep(&rest, "\r\n"));) {
        const char *name = unquote(line);
        /* A sentence passes, since no file has its name. That takes a name that can be looked up. */
        if (*name && (!strchr(name, ' ') || (!search->is_lost && !strchr(name, '$'))))
            check_word(search, name, false);
    }
}

/* A time may follow the name, after a tab. */
static void check_patched(struct mention_search *search, const char *header)
{
    AUTO_FREE char *given = xmemdup(header, strcspn(header, "\t"));
    const char *name = unquote(given);
    check_word(search, str_starts(name, "a/") || str_starts(name, "b/") ? name + 2 : name, true);
}

/* Any here-document may be a patch. A removed comment can look like a header, but comes without its partner.
 */
static void check_patch(struct mention_search *search, const char *document)
{
    static const char git_header[] = "diff --git ";
    static const char *const moves[] = {"rename from ", "rename to ", "copy from ", "copy to "};
    AUTO_FREE char *lines = xstrdup(document);
    const char *previous = "";
    bool is_from_git = false;
    for (char *rest = lines, *line; (line = strsep(&rest, "\r\n")); previous = *line ? line : previous) {
        if (str_starts(line, git_header)) {
            /* All that a binary patch has. Its two names may hold spaces, but differ only in a move. */
            const char *names = line + strlen(git_header);
            check_patched(search, names + (strlen(names) + 1) / 2);
            is_from_git = true;
        } else if (str_starts(previous, "--- ") && str_starts(line, "+++ ")) {
            check_patched(search, previous + strlen("--- "));
            check_patched(search, line + strlen("+++ "));
        }
        for (size_t i = 0; is_from_git && i < COUNT_OF(moves); i++)
            if (str_starts(line, moves[i]))
                check_patched(search, line + strlen(moves[i]));
    }
}

/* Returns whether a here-document of the line is likely a message, as of a commit, and surely no script. */
static bool check_line(struct mention_search *search, const struct cmdline *line)
{
    bool takes_messages = true;
    for (size_t i = 0; i < line->count; i++) {
        const struct string_list *words = &line->commands[i].operands;
        check_command(search, &line->commands[i]);
        follow_cd(search, words);
        takes_messages &= words->count && str_is_listed(words->items[0], "cd git gh glab");
    }
    return takes_messages;
}

struct string_list mention_secrets(const struct workspace *workspace, const struct tool_action *action)
{
    struct mention_search search = {.workspace = workspace};
    string_list_add(&search.folders, action->workdir ? action->workdir->given : workspace_cwd(workspace));
    CLEANUP(cmdline_free) struct cmdline line = cmdline_split(action->text);
    const bool takes_messages = check_line(&search, &line);
    for (size_t i = 0; i < line.documents.count; i++) {
        check_patch(&search, line.documents.items[i]);
        if (takes_messages) {
            check_lone_names(&search, line.documents.items[i]);
            continue;
        }
        CLEANUP(cmdline_free) struct cmdline script = cmdline_split(line.documents.items[i]);
        check_line(&search, &script);
    }
    string_list_free(&search.folders);
    return search.found;
}
