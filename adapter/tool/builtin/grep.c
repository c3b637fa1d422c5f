
#include "tool/arguments.h"
#include "tool/file/search.h"
#include "workspace/wildcard.h"

enum { MOST_CONTEXT = 200 };

static int context_of(const json_t *arguments, const char *side)
{
    int64_t lines = json_get_int(arguments, side, json_get_int(arguments, "context", 0));
    return lines < MOST_CONTEXT ? (int)lines : MOST_CONTEXT;
}

static void search(struct tool_run *run)
{
    const json_t *arguments = run->arguments;
    AUTO_BUF struct buf regex = {0};
    buf_puts(&regex, json_get_bool(arguments, "ignore_case") ? "(?i)" : "");
    wildcard_append_escaped(&regex, json_get_string(arguments, "pattern"),
                            json_get_bool(arguments, "literal") ? "\\.+*?()|[]{}^$" : "");
    enum file_search_report report = json_get_bool(arguments, "count")        ? FILE_SEARCH_COUNTS
                                     : json_get_bool(arguments, "files_only") ? FILE_SEARCH_FILES
                                                                              : FILE_SEARCH_LINES;
    file_search_start(run, regex.data,
                      (struct file_search_options){
                          .report = report,
                          .glob = json_get_string(arguments, "glob"),
                          .before = report == FILE_SEARCH_LINES ? context_of(arguments, "before") : 0,
                          .after = report == FILE_SEARCH_LINES ? context_of(arguments, "after") : 0,
                          .limit = json_get_int(arguments, "limit", 0)});
}

static void start(struct tool_run *run)
{
    run_authorize(run, NULL, search);
}

static bool adapt_output_mode(json_t *arguments, const char *mode, struct error *err)
{
    if (str_equal(mode, "count"))
        return arguments_set(arguments, "count", json_true(), err);
    if (str_equal(mode, "content") || str_equal(mode, "files_with_matches"))
        return arguments_set(arguments, "files_only", json_boolean(*mode == 'f'), err);
    return fail(err, ERR_INVALID, "grep has no such `output_mode`, so nothing was run. See `files_only`.");
}

/* The commonest of ripgrep's types. */
static bool adapt_type(json_t *arguments, const char *type, struct error *err)
{
    static const char *const types[][2] = {{"c", "c,h"},
                                           {"cpp", "cpp,cc,cxx,hpp,hh,hxx,h"},
                                           {"cs", "cs"},
                                           {"css", "css,scss"},
                                           {"go", "go"},
                                           {"html", "html,htm"},
                                           {"java", "java"},
                                           {"js", "js,jsx,mjs,cjs,vue"},
                                           {"json", "json"},
                                           {"kotlin", "kt,kts"},
                                           {"md", "md,mdx"},
                                           {"php", "php"},
                                           {"py", "py,pyi"},
                                           {"python", "py,pyi"},
                                           {"ruby", "rb"},
                                           {"rust", "rs"},
                                           {"sh", "sh,bash"},
                                           {"sql", "sql"},
                                           {"swift", "swift"},
                                           {"toml", "toml"},
                                           {"ts", "ts,tsx,mts,cts"},
                                           {"yaml", "yaml,yml"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_equal(types[i][0], type))
            return arguments_set(arguments, "glob", json_textf("*.{%s}", types[i][1]), err);
    return fail(err, ERR_INVALID,
                "grep does not know that `type`, so nothing was run. Use `glob`, such as *.{c,h}");
}

static bool adapt(json_t *arguments, struct error *err)
{
    const char *mode = json_get_string(arguments, "output_mode"), *type = json_get_string(arguments, "type");
    const json_t *sensitive = json_get(arguments, "case_sensitive"),
                 *is_regex = json_get(arguments, "is_regexp");
    return (!mode || adapt_output_mode(arguments, mode, err)) &&
           (!type || adapt_type(arguments, type, err)) &&
           (!sensitive ||
            arguments_set(arguments, "ignore_case", json_boolean(json_is_false(sensitive)), err)) &&
           (!is_regex || arguments_set(arguments, "literal", json_boolean(json_is_false(is_regex)), err));
}

const struct tool builtin_grep = {
    .name = "grep",
    .description = "Find the lines that match a regular expression, as path:line:text. It skips ignored and "
                   "binary files, and those that may hold secrets.",
    .parameters = {{"pattern", PARAMETER_STRING, true, .aliases = "regex query -e"},
                   {"path", PARAMETER_STRING, false, "A file or a folder; by default the working folder",
                    .aliases = PATH_ALIASES " " FOLDER_ALIASES},
                   {"glob", PARAMETER_STRING, false, "Only files that match, such as *.{c,h}",
                    .aliases = "include include_pattern file_pattern file_glob -g"},
                   {"ignore_case", PARAMETER_FLAG, .aliases = "-i case_insensitive"},
                   {"context", PARAMETER_COUNT, false, "Lines to show around each match",
                    .aliases = "-C context_lines"},
                   {"files_only", PARAMETER_FLAG, .aliases = "-l files_with_matches names_only"},
                   {"limit", PARAMETER_COUNT, false, "The most matches or files",
                    .aliases = "head_limit max_results max_matches total_max_matches"},
                   {"before", PARAMETER_COUNT, .aliases = "-B before_context", .is_unlisted = true},
                   {"after", PARAMETER_COUNT, .aliases = "-A after_context", .is_unlisted = true},
                   {"count", PARAMETER_FLAG, .aliases = "-c", .is_unlisted = true},
                   {"literal", PARAMETER_FLAG, .aliases = "-F fixed_strings", .is_unlisted = true},
                   {"is_regexp", PARAMETER_FLAG, .aliases = "is_regex", .is_unlisted = true},
                   {"case_sensitive", PARAMETER_FLAG, .is_unlisted = true},
                   {"output_mode", PARAMETER_STRING, .is_unlisted = true},
                   {"type", PARAMETER_STRING, .is_unlisted = true}},
    .ignored = "-n line_numbers -r=true recursive=true multiline=false -o=false offset=0",
    .adapt = adapt,
    .kind = "search",
    .verb = "Search for",
    .subject = "pattern",
    .effect = EFFECT_READ,
    .read_only = true,
    .state_size = sizeof(struct file_search),
    .start = start,
    .stop = file_search_stop,
};
