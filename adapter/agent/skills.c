#include "agent/skills.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <strings.h>

#include "agent/project.h"
#include "base/digest.h"
#include "base/utf8.h"
#include "message/words.h"

enum { LONGEST_NAME = 64, LONGEST_DESCRIPTION = 1024 };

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

static void add_skill(struct skills *found, const char *root, const char *place, const char *entry)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", place, entry);
    AUTO_FREE char *file = project_find(folder, "SKILL.md");
    AUTO_BUF struct buf text = {0};
    struct error err;
    if (!file)
        return;
    forget_problem(found, folder);
    if (!project_read(root, file, &text, &err)) {
        found->problems = xrealloc(found->problems, (found->problem_count + 1) * sizeof *found->problems);
        found->problems[found->problem_count++] =
            (struct skill_problem){xstrdup(folder), xasprintf("A skill was left out. %s", err.text)};
        return;
    }
    const char *front, *body = split_front_matter(buf_text(&text), &front);
    AUTO_FREE char *name = name_of(front, entry);
    AUTO_FREE char *description = front_matter_value(front, "description", LONGEST_DESCRIPTION);
    AUTO_BUF struct buf opening = {0};
    utf8_append_line(&opening, body, strlen(body), 2 * LONGEST_NAME);
    if (skills_named(found, name))
        return;
    found->items = xrealloc(found->items, (found->count + 1) * sizeof *found->items);
    found->items[found->count++] =
        (struct skill){xstrdup(name), xstrdup(description ? description : buf_text(&opening)),
                       xstrdup(folder), xstrdup(file), xstrdup(root)};
}

static void add_skills_under(struct skills *found, const char *root, const char *folder, const char *relative)
{
    AUTO_FREE char *place = folder ? xasprintf("%s/%s", folder, relative) : NULL;
    AUTO_FREE struct dirent **entries = NULL;
    int count = place ? scandir(place, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            add_skill(found, root, place, entries[i]->d_name);
        free(entries[i]);
    }
}

struct skills *skills_find(const struct config *config, const char *cwd)
{
    static const char *const places[] = {".agents/skills", ".stet/skills", ".claude/skills"};
    struct skills *found = xzalloc(sizeof *found);
    json_auto_t *folders = project_folders(cwd);
    const char *root = json_string_value(json_array_get(folders, 0));
    for (size_t i = json_array_size(folders); i--;)
        for (size_t p = 0; p < COUNT_OF(places); p++)
            add_skills_under(found, root, json_string_value(json_array_get(folders, i)), places[p]);
    add_skills_under(found, NULL, config->dir, "skills");
    add_skills_under(found, NULL, getenv("HOME"), places[0]);
    return found;
}

void skills_free(struct skills *skills)
{
    for (size_t i = 0; i < skills->count; i++) {
        const struct skill *skill = &skills->items[i];
        char *const owned[] = {skill->name, skill->description, skill->folder, skill->file, skill->root};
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

bool skill_append_text(struct buf *out, const struct skill *skill, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    const char *front;
    if (!project_read(skill->root, skill->file, &text, err))
        return false;
    buf_puts(out, split_front_matter(buf_text(&text), &front));
    return true;
}
