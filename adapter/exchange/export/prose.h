/* A message's Markdown as HTML, by cmark-gfm. */
#pragma once
#include "base/error.h"
#include "base/json_span.h"

/* Loads the library. It must have succeeded before prose_append_html is called. */
bool prose_load(struct error *err);
/* The result can run no script and loads nothing: HTML in `markdown` stays text, an image becomes a link, and
 * a link leads only to the web or to mail. Its headings start at <h3>. */
void prose_append_html(struct buf *out, struct span markdown);
