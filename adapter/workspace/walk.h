/* Stands in for ripgrep, and prints what it would. It blocks, so it runs in a child. */
#pragma once

struct walk_request {
    const char *top;    /* `folder` or one above it: no ignore file above this counts */
    const char *folder; /* absolute, without links */
    const char *file;   /* one name in it, or NULL for the whole tree */
    const char *regex;  /* NULL lists the files */
    int before, after;  /* lines of context */
};

/* A `function` for child_start, given a walk_request. */
int walk_main(const void *request);
