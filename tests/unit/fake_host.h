/* A toolbox in a scratch workspace, with a stand-in for the user, the editor and the store. */
#pragma once
#include <criterion/criterion.h>
#include <string.h>

#include "tool/tool.h"

struct fake_host {
    /* A test sets these. */
    struct config config;
    struct tool_policy policy;
    enum { USER_REFUSES, USER_ALLOWS, USER_IS_GONE } user;
    const char *answer; /* in place of that: what the host answers, as for fake_json */
    void (*while_asking)(void);
    const char *buffer;    /* what the editor has; NULL makes its reads fail */
    const char *formatted; /* what the editor saves in place of what it is given */
    bool editor_write_fails, keep_fails, abort_on_output;
    const char *terminal_answer;
    const char *failure; /* the text of whatever fails */

    /* What the last call did. `events` has a word for each, such as "ask started keep done". */
    struct buf events, live;
    json_t *request, *result, *argv, *written, *kept_before, *kept_after;
    struct toolbox *toolbox;
};

extern struct fake_host fake;

/* For a suite's `.init` and `.fini`. The workspace is the scratch folder "work", and the mode is auto. */
void fake_open(void);
void fake_close(void);
/* `kind` is "allow" or "deny". */
void fake_add_rule(const char *kind, const char *rule);

/* Runs a call to its end, and returns the text of its result. `arguments` is the model's own text. */
const char *fake_call_raw(const char *name, const char *arguments);
/* The same, with the arguments as for json_pack. */
const char *fake_call(const char *name, const char *format, ...);
/* The same, with JSON in which ' stands for ". */
const char *fake_call_json(const char *name, const char *arguments);
json_t *fake_json(const char *text);
bool fake_failed(void);
/* A member of the last result or permission request, by a path such as "display.content.0.path". */
json_t *fake_dig(const json_t *value, const char *path);
/* The bytes of a scratch file, or "(missing)". Valid until the next call. */
const char *fake_disk(const char *name);

/* A seeded choice below `count`, and a string of up to `most` such pieces. */
size_t fake_random(size_t count);
void fake_random_text(struct buf *out, const char *const *pieces, size_t count, size_t most);

void fake_expect_has(const char *text, const char *part);
#define expect_events(expected) cr_expect_str_eq(buf_text(&fake.events), expected)
#define expect_dug(value, path, expected) cr_expect_str_eq(json_string_value(fake_dig(value, path)), expected)
