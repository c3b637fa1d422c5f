#include "agent/project/skills.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "agent/project/project.h"
#include "base/digest.h"
#include "base/path.h"
#include "base/utf8.h"
#include "message/words.h"

enum { LONGEST_NAME = 64, LONGEST_DESCRIPTION = 1024, DEEPEST_COMMAND = 3 };

static const char init_text[] =
    "Write an AGENTS.md at the root of this project, for coding agents that are new to it.\n"
    "First look: the README, the build and CI files, a few sources and tests, and any AGENTS.md, CLAUDE.md, "
    ".cursor/rules or .github/copilot-instructions.md. If there is an AGENTS.md, improve it and keep what "
    "still holds. "
    "It takes the place of a CLAUDE.md, so carry over what that says.\n"
    "Put in only what you have checked and an agent could not guess: the exact commands to build, lint, run "
    "all tests "
    "and run one; the layout; the conventions; the traps. Leave out general advice and secrets. Keep it "
    "under 100 "
    "lines. Then tell the user that it applies from their next session.";

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

/* Where the body starts, and in `*front` where the front matter does, or NULL. */
static const char *split_front_matter(const char *text, const char **front)
{
    const char *end = str_starts(text, "---") ? strstr(text, "\n---") : NULL;
    *front = end ? next_line(text) : NULL;
    return end ? next_line(end + 1) : text;
}

/* What follows "key:" in the front matter, or NULL. */
static const char *find_key(const char *front, const char *key)
{
    for (const char *line = front; line && *line && !str_starts(line, "---"); line = next_line(line)) {
        if (strncasecmp(line, key, strlen(key)) != 0)
            continue;
        const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
        if (*colon == ':')
            return colon + 1;
    }
    return NULL;
}

/* The part of YAML that front matter uses: a scalar, plain, quoted or folded over indented lines. */
static char *front_matter_value(const char *front, const char *key, size_t limit)
{
    const char *start = find_key(front, key);
    if (!start)
        return NULL;
    const char *end = next_line(start);
    start += strspn(start, " \t");
    if (*start == '>' || *start == '|')
        start = end;
    while (*end == ' ' || *end == '\t' || *end == '\n')
        end = next_line(end);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    const char *quote = end - start >= 2 && strchr("\"'", *start) && end[-1] == *start ? start : NULL;
    if (quote)
        start++, end--;

    AUTO_BUF struct buf plain = {0};
    for (const char *at = start; at < end; at++) {
        at += quote && at + 1 < end && at[1] == *quote && *at == (*quote == '"' ? '\\' : '\'');
        buf_putc(&plain, *at);
    }
    AUTO_BUF struct buf value = {0};
    utf8_append_line(&value, buf_text(&plain), plain.length, limit);
    return value.length ? buf_take(&value) : NULL;
}

static bool is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

/* `text` as a command can spell it, or NULL if it is in another script. */
static char *spell(const char *text)
{
    AUTO_BUF struct buf name = {0};
    if (is_ascii(text))
        buf_puts(&name, text);
    else if (words_fold(&name, text, strlen(text)))
        buf_truncate(&name, name.length - 1);
    if (!name.length || !is_ascii(name.data))
        return NULL;
    for (char *at = name.data; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) || *at == '_' ? tolower((unsigned char)*at) : '-');
    return buf_take(&name);
}

static char *name_of(const char *front, const char *folder_name)
{
    AUTO_FREE char *given = front_matter_value(front, "name", LONGEST_NAME);
    char *comment = given ? strstr(given, " #") : NULL;
    if (comment)
        *comment = '\0';
    char *name = given ? spell(given) : NULL;
    if (!name)
        name = spell(folder_name);
    return name ? name : xasprintf("skill-%.6s", digest_of(folder_name, strlen(folder_name)).hex);
}

/* A folder in the user's home may be met twice, first as the repository's. */
static void forget_problem(struct skills *skills, const char *folder)
{
    for (size_t i = 0; i < skills->problem_count; i++) {
        if (str_equal(skills->problems[i].folder, folder)) {
            free(skills->problems[i].folder);
            free(skills->problems[i].text);
            skills->problems[i] = skills->problems[--skills->problem_count];
            return;
        }
    }
}

const struct skill *skills_named(const struct skills *skills, const char *name)
{
    for (size_t i = 0; i < skills->count; i++)
        if (str_equal(skills->items[i].name, name))
            return &skills->items[i];
    return NULL;
}

static void add_item(struct skills *found, struct skill skill)
{
    found->items = xrealloc(found->items, (found->count + 1) * sizeof *found->items);
    found->items[found->count++] = skill;
}

/* `folder` is NULL for a command, whose `name` is given. A skill's comes from its text or its `folder`. */
static void add_file(struct skills *found, const char *root, const char *folder, const char *file,
                     const char *given)
{
    AUTO_BUF struct buf text = {0};
    struct error err;
    forget_problem(found, folder ? folder : file);
    if (!project_read(root, file, &text, &err)) {
        found->problems = xrealloc(found->problems, (found->problem_count + 1) * sizeof *found->problems);
        found->problems[found->problem_count++] = (struct skill_problem){
            xstrdup(folder ? folder : file),
            xasprintf("A %s was left out. %s", folder ? "skill" : "command", err.text)};
        return;
    }
    const char *front, *body = split_front_matter(buf_text(&text), &front);
    AUTO_FREE char *name = folder ? name_of(front, path_name(folder)) : xstrdup(given);
    if (skills_named(found, name))
        return;
    AUTO_FREE char *description = front_matter_value(front, "description", LONGEST_DESCRIPTION);
    AUTO_FREE char *manual = front_matter_value(front, "disable-model-invocation", LONGEST_NAME);
    AUTO_BUF struct buf opening = {0};
    utf8_append_line(&opening, body, strlen(body), 2 * LONGEST_NAME);
    add_item(found, (struct skill){xstrdup(name), xstrdup(description ? description : buf_text(&opening)),
                                   front_matter_value(front, "argument-hint", LONGEST_NAME), xstrdup(folder),
                                   xstrdup(file), xstrdup(root), !folder || str_equal(manual, "true")});
}

static void add_skills_under(struct skills *found, const char *root, const char *parent, const char *relative)
{
    AUTO_FREE char *place = parent ? path_join(parent, relative) : NULL;
    AUTO_STRING_LIST struct string_list entries = project_entries(place);
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *folder = path_join(place, entries.items[i]), *file = project_find(folder, "SKILL.md");
        if (file)
            add_file(found, root, folder, file, NULL);
    }
}

/* As in Claude Code, git/ship.md is /git:ship. */
static void add_commands_under(struct skills *found, const char *root, const char *parent,
                               const char *relative, const char *prefix, int depth)
{
    AUTO_FREE char *place = parent ? path_join(parent, relative) : NULL;
    AUTO_STRING_LIST struct string_list entries = project_entries(place);
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *suffix = strrchr(entry, '.');
        bool is_command = suffix && strcasecmp(suffix, ".md") == 0;
        AUTO_FREE char *stem = xmemdup(entry, is_command ? (size_t)(suffix - entry) : strlen(entry));
        AUTO_FREE char *spelled = name_of(NULL, stem), *file = path_join(place, entry);
        AUTO_FREE char *name = xasprintf("%s%s%s", prefix, spelled, is_command ? "" : ":");
        if (is_command)
            add_file(found, root, NULL, file, name);
        else if (depth < DEEPEST_COMMAND)
            add_commands_under(found, root, place, entry, name, depth + 1);
    }
}

/* First, so that it is listed with stet's own commands. */
static void add_init(struct skills *found)
{
    struct skill init = {xstrdup("init"), xstrdup("Have the model write an AGENTS.md for this project"),
                         .is_for_user_only = true};
    add_item(found, init);
    memmove(found->items + 1, found->items, (found->count - 1) * sizeof init);
    found->items[0] = init;
}

struct skills *skills_find(const struct config *config, const char *cwd)
{
    static const char *const places[] = {".agents/skills", ".stet/skills", ".claude/skills"};
    struct skills *found = xzalloc(sizeof *found);
    AUTO_STRING_LIST struct string_list folders = project_folders(cwd);
    AUTO_FREE char *claude = project_claude_home();
    for (size_t i = folders.count; i--;) {
        for (size_t p = 0; p < COUNT_OF(places); p++)
            add_skills_under(found, folders.items[0], folders.items[i], places[p]);
        add_commands_under(found, folders.items[0], folders.items[i], ".claude/commands", "", 0);
    }
    add_skills_under(found, NULL, config->dir, "skills");
    add_skills_under(found, NULL, getenv("HOME"), places[0]);
    add_skills_under(found, NULL, claude, "skills");
    add_commands_under(found, NULL, claude, "commands", "", 0);
    if (!skills_named(found, "init"))
        add_init(found);
    return found;
}

void skills_free(struct skills *skills)
{
    for (size_t i = 0; i < skills->count; i++) {
        const struct skill *skill = &skills->items[i];
        char *const owned[] = {skill->name,   skill->description, skill->hint,
                               skill->folder, skill->file,        skill->root};
        for (size_t o = 0; o < COUNT_OF(owned); o++)
            free(owned[o]);
    }
    for (size_t i = 0; i < skills->problem_count; i++) {
        free(skills->problems[i].folder);
        free(skills->problems[i].text);
    }
    free(skills->items);
    free(skills->problems);
    free(skills);
}

/* Claude Code's $ARGUMENTS, $ARGUMENTS[0] and $1. Whether $1 is the first or the second has changed between
 * its releases: a text that has a $0 counts from there. Returns what follows the placeholder, or `at`. */
static const char *append_placeholder(struct buf *out, const char *at, const char *arguments,
                                      const struct string_list *words, bool counts_from_zero)
{
    const char *after = str_starts(at, "$ARGUMENTS") ? at + strlen("$ARGUMENTS") : NULL;
    bool is_indexed = after && after[0] == '[' && isdigit((unsigned char)after[1]) && after[2] == ']';
    if (after && !is_indexed) {
        buf_puts(out, arguments);
        return after;
    }
    if (!is_indexed && (*at != '$' || !isdigit((unsigned char)at[1]) || isdigit((unsigned char)at[2])))
        return at;
    size_t index = is_indexed ? (size_t)(after[1] - '0') : (size_t)(at[1] - '0' - !counts_from_zero);
    if (index >= words->count)
        return at;
    buf_puts(out, words->items[index]);
    return is_indexed ? after + 3 : at + 2;
}

/* Split at spaces, except inside quotes that open a word. */
static struct string_list words_of(const char *text)
{
    struct string_list words = {0};
    while (*(text += strspn(text, " \t\n"))) {
        const char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
        size_t length = close ? (size_t)(close - text - 1) : strcspn(text, " \t\n");
        string_list_take(&words, xmemdup(text + (close != NULL), length));
        text = close ? close + 1 : text + length;
    }
    return words;
}

bool skill_append_text(struct buf *out, const struct skill *skill, const char *arguments, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (!skill->file)
        buf_puts(&text, init_text);
    else if (!project_read(skill->root, skill->file, &text, err))
        return false;
    const char *front, *body = split_front_matter(buf_text(&text), &front);
    /* In a skill that asks for no arguments, $1 belongs to some script. */
    bool takes_words = !skill->folder || skill->hint || strstr(body, "$ARGUMENTS");
    AUTO_STRING_LIST struct string_list words = words_of(takes_words ? arguments : "");
    bool counts_from_zero = strstr(body, "$0") != NULL;
    for (const char *at = body, *next; *at; at = next)
        if ((next = append_placeholder(out, at, arguments, &words, counts_from_zero)) == at)
            buf_putc(out, *next++);
    if (strstr(body, "!`"))
        buf_puts(out,
                 "\n\n[Each !`command` above stands for its output. None has been run, so run them first.]");
    return true;
}
