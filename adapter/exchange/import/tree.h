/* The records of a file in which each names its parent. A rewind leaves the old branch in such a file, so the
 * conversation is the path from its last record back to a root. */
#pragma once
#include "base/json.h"

struct tree_node {
    char *id;
    char *parent; /* NULL for a root */
    int64_t time;
    json_t *record; /* what the reader keeps of it */
    size_t branch;  /* 0 until tree_mark_branch reaches it */
};

/* Zeroed, it is empty. */
struct tree {
    struct tree_node *nodes; /* in the file's order */
    size_t count, capacity;
    json_t *indexes; /* an id -> its place in `nodes` */
};

void tree_free(struct tree *tree);
/* Takes the reference to `record`. An id that is there already is ignored, as resumed files repeat lines. */
void tree_add(struct tree *tree, const char *id, const char *parent, int64_t time, json_t *record);
/* The id of the last node, or NULL: the parent of a record that names none. */
const char *tree_last_id(const struct tree *tree);
struct tree_node *tree_find(const struct tree *tree, const char *id); /* accepts NULL */
/* Gives `branch` to the node at `leaf` and its ancestors, up to a root or a node that has one already.
 * Returns the place of the last that it marked. */
size_t tree_mark_branch(struct tree *tree, size_t leaf, size_t branch);
