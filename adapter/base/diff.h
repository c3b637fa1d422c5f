/* The difference between two texts, by lines. */
#pragma once
#include "base/span.h"

struct diff_form {
    size_t lines_before; /* in the file, where the texts are an excerpt */
    bool omits_context;
};

/* Appends unified hunks ("@@ -1,2 +1,3 @@" and their lines) with three lines of context, and no file header.
 * A changed region too large to compare line by line is given as removed and added whole. */
void diff_append_hunks(struct buf *out, struct span old_text, struct span new_text, struct diff_form form);
