/* What tools read: a command's output, a file to compare, a skill, a .gitignore. Valid UTF-8 stays valid. */
#include <string.h>

#include "agent/project/skills.h"
#include "base/diff.h"
#include "base/utf8.h"
#include "config/config.h"
#include "fuzz.h"
#include "message/message.h"
#include "tool/file/mismatch.h"
#include "tool/file/preview.h"
#include "tool/output.h"
#include "workspace/ignore.h"

static void relay_output(struct span input)
{
    const bool is_valid = utf8_is_valid(input.start, input.length);
    CLEANUP(output_free) struct tool_output output = {0};
    for (struct span rest = input, piece; take_piece(&rest, &piece);) {
        output_add(&output, piece.start, piece.length);
        require(!is_valid || utf8_is_valid(buf_text(&output.fresh), output.fresh.length));
    }
    AUTO_BUF struct buf kept = {0}, line = {0};
    output_finish(&output, &kept);
    require(kept.length == input.length && !memcmp(buf_text(&kept), input.start, input.length));
    utf8_append_line(&line, input.start, input.length, 80);
    require(utf8_is_valid(buf_text(&line), line.length) && !strpbrk(buf_text(&line), "\r\n\x1b"));
}

static void show_on_screen(struct span input)
{
    AUTO_BUF struct buf valid = {0}, shown = {0};
    utf8_append_valid(&valid, input.start, input.length);
    output_clip((struct tool_output){.is_terminal = true}, valid.data, valid.length, &shown);
    require(utf8_is_valid(buf_text(&shown), shown.length) && !strpbrk(buf_text(&shown), "\r\b\x1b"));
}

/* The two halves of the input are a file before and after a change. */
static void compare(struct span input)
{
    AUTO_BUF struct buf before = {0}, after = {0}, hunks = {0};
    buf_add(&before, input.start, input.length / 2);
    buf_add(&after, input.start + before.length, input.length - before.length);
    diff_append_hunks(&hunks, (struct span){buf_text(&before), before.length},
                      (struct span){buf_text(&after), after.length}, (struct diff_form){0});
    require(!hunks.length == same_bytes(&before, &after));
    mismatch_append_nearest(&hunks, &before, &after);
    json_auto_t *display = preview_of_change("/a", &before, &after);
    require_round_trip(display);
    require_or_show(!message_display_problem(display), message_display_problem(display));
}

static void read_skill(struct span input)
{
    work_write("skills/one/SKILL.md", input);
    struct skills *skills = skills_find(&(struct config){.dir = (char *)work_path(".")}, work_path("skills"));
    for (size_t i = 0; i < skills->count; i++) {
        const char *name = skills->items[i].name;
        require(name && *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")]);
        require(skills->items[i].description && !strchr(skills->items[i].description, '\n'));
        AUTO_BUF struct buf text = {0};
        struct error err;
        require_or_show(skill_append_text(&text, &skills->items[i], "one 'two three'", &err), err.text);
    }
    skills_free(skills);
}

/* The rules of a nearer folder win. */
static void read_ignore_rules(struct span input)
{
    struct ignore_rules rules = {0};
    work_write("top/.gitignore", input);
    work_write("top/a/.gitignore", (struct span){"!kept\n", 6});
    ignore_read_above(&rules, work_path("top"), work_path("top/a/b"), IGNORE_AS_GIT);
    require(!ignore_matches(&rules, work_path("top/a/b/kept"), false));
    const bool ignores_file = ignore_matches(&rules, work_path("top/a/b/c.o"), false);
    require(!ignores_file || memchr(input.start, '!', input.length) ||
            ignore_matches(&rules, work_path("top/a/b/c.o"), true));
    ignore_drop(&rules, NULL);
}

static void run(struct span input)
{
    relay_output(input);
    show_on_screen(input);
    compare(input);
    read_skill(input);
    read_ignore_rules(input);
}

FUZZ_TARGET(text, .run = run, .quick_runs = 500)
