#include "exchange/import/tree.h"

void tree_free(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        free(tree->nodes[i].id);
        free(tree->nodes[i].parent);
        json_decref(tree->nodes[i].record);
    }
    free(tree->nodes);
    json_decref(tree->indexes);
    *tree = (struct tree){0};
}

void tree_add(struct tree *tree, const char *id, const char *parent, int64_t time, json_t *record)
{
    if (tree_find(tree, id)) {
        json_decref(record);
        return;
    }
    if (!tree->nodes || tree->count == tree->capacity) {
        tree->capacity = tree->capacity * 2 + 64;
        tree->nodes = xrealloc(tree->nodes, tree->capacity * sizeof *tree->nodes);
    }
    if (!tree->indexes)
        tree->indexes = json_object();
    json_put(tree->indexes, id, json_integer((json_int_t)tree->count));
    tree->nodes[tree->count++] = (struct tree_node){xstrdup(id), xstrdup(parent), time, record, 0};
}

const char *tree_last_id(const struct tree *tree)
{
    return tree->count ? tree->nodes[tree->count - 1].id : NULL;
}

struct tree_node *tree_find(const struct tree *tree, const char *id)
{
    int64_t at = id ? json_get_int(tree->indexes, id, -1) : -1;
    return at < 0 ? NULL : &tree->nodes[at];
}

size_t tree_mark_branch(struct tree *tree, size_t leaf, size_t branch)
{
    for (struct tree_node *node = &tree->nodes[leaf];;) {
        node->branch = branch;
        struct tree_node *parent = tree_find(tree, node->parent);
        /* Where a parent's line is lost, the line before stands in, so that all before it is not lost too. */
        if (!parent && node->parent && node > tree->nodes)
            parent = node - 1;
        if (!parent || parent->branch)
            return (size_t)(node - tree->nodes);
        node = parent;
    }
}
