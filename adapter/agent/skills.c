#include "agent/skills.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <strings.h>

#include "agent/workspace.h"
#include "base/log.h"
#include "base/utf8.h"

enum { LONGEST_NAME = 64, LONGEST_DESCRIPTION = 1024 };

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return *line ? line + 1 : line;
}

/* Where the body starts, and in `*front` where the front matter does, or NULL. */
static const char *split_front_matter(const char *text, const char **front)
{
    text += strspn(text, " \t\n");
    const char *end = str_starts(text, "---") ? strstr(text, "\n---") : NULL;
    *front = end ? next_line(text) : NULL;
    return end ? next_line(end + 1) : text;
}

/* The part of YAML that front matter uses: a scalar, plain, quoted or folded over indented lines. */
static char *front_matter_value(const char *front, const char *key, size_t limit)
{
    const char *line = front;
    while (line && *line && !str_starts(line, "---") &&
           (strncasecmp(line, key, strlen(key)) != 0 || line[strlen(key)] != ':'))
        line = next_line(line);
    if (!line || !*line || str_starts(line, "---"))
        return NULL;
    const char *start = line + strlen(key) + 1, *end = next_line(line);
    start += strspn(start, " \t");
    if (*start == '>' || *start == '|')
        start = end;
    while (*end == ' ' || *end == '\t' || *end == '\n')
        end = next_line(end);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    if (end - start >= 2 && (*start == '"' || *start == '\'') && end[-1] == *start)
        start++, end--;
    AUTO_BUF struct buf value = {0};
    utf8_append_line(&value, start, (size_t)(end - start), limit);
    return value.length ? buf_take(&value) : NULL;
}

static bool read_skill_file(const char *root, const char *folder, struct buf *text, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/SKILL.md", folder);
    return workspace_read(root, path, text, err);
}

static void add_skill(json_t *skills, const char *root, const char *place, const char *entry)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", place, entry);
    AUTO_BUF struct buf text = {0};
    struct error err;
    if (!read_skill_file(root, folder, &text, &err)) {
        log_info("Not a skill. %s", err.text);
        return;
    }
    const char *front, *body = split_front_matter(buf_text(&text), &front);
    AUTO_FREE char *name = front_matter_value(front, "name", LONGEST_NAME);
    AUTO_FREE char *description = front_matter_value(front, "description", LONGEST_DESCRIPTION);
    if (!name)
        name = xstrdup(entry);
    for (char *at = name; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) || *at == '_' ? tolower((unsigned char)*at) : '-');
    AUTO_BUF struct buf opening = {0};
    utf8_append_line(&opening, body, strlen(body), 2 * LONGEST_NAME);
    if (!json_array_find(skills, "name", name))
        json_array_append_new(skills, json_pack("{s:s,s:o,s:o,s:o*}", "name", name, "description",
                                                json_text(description ? description : buf_text(&opening)),
                                                "folder", json_text(folder), "root", json_text(root)));
}

static void add_skills_under(json_t *skills, const char *root, const char *folder, const char *relative)
{
    AUTO_FREE char *place = folder ? xasprintf("%s/%s", folder, relative) : NULL;
    AUTO_FREE struct dirent **entries = NULL;
    int count = place ? scandir(place, &entries, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            add_skill(skills, root, place, entries[i]->d_name);
        free(entries[i]);
    }
}

json_t *skills_find(const struct config *config, const char *cwd)
{
    static const char *const places[] = {".agents/skills", ".stet/skills", ".claude/skills"};
    json_t *skills = json_array();
    json_auto_t *folders = workspace_folders(cwd);
    const char *root = json_string_value(json_array_get(folders, 0));
    for (size_t i = json_array_size(folders); i--;)
        for (size_t p = 0; p < COUNT_OF(places); p++)
            add_skills_under(skills, root, json_string_value(json_array_get(folders, i)), places[p]);
    add_skills_under(skills, NULL, config->dir, "skills");
    add_skills_under(skills, NULL, getenv("HOME"), places[0]);
    return skills;
}

bool skill_append_text(struct buf *out, const json_t *skill, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    const char *front;
    if (!read_skill_file(json_get_string(skill, "root"), json_get_string(skill, "folder"), &text, err))
        return false;
    buf_puts(out, split_front_matter(buf_text(&text), &front));
    return true;
}
