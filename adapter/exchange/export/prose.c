#include "exchange/export/prose.h"

#include <cmark-gfm-core-extensions.h>
#include <cmark-gfm.h>
#include <string.h>

#include "base/library.h"
#include "base/utf8.h"

/* clang-format off */
#define CMARK_FUNCTIONS(X) \
    X(cmark_, gfm_core_extensions_ensure_registered) X(cmark_, find_syntax_extension) \
    X(cmark_, parser_new) X(cmark_, parser_attach_syntax_extension) X(cmark_, parser_feed) \
    X(cmark_, parser_finish) X(cmark_, parser_free) X(cmark_, render_html) \
    X(cmark_, iter_new) X(cmark_, iter_next) X(cmark_, iter_get_node) X(cmark_, iter_free) \
    X(cmark_, node_new) X(cmark_, node_free) X(cmark_, node_replace) X(cmark_, node_get_type) \
    X(cmark_, node_first_child) X(cmark_, node_append_child) X(cmark_, node_get_literal) \
    X(cmark_, node_set_literal) X(cmark_, node_get_url) X(cmark_, node_set_url) \
    X(cmark_, node_set_title) X(cmark_, node_get_heading_level) X(cmark_, node_set_heading_level)
/* clang-format on */

static struct {
    CMARK_FUNCTIONS(LIBRARY_POINTER)
} cmark;

#define SYMBOL(prefix, name) LIBRARY_SYMBOL(prefix##name, cmark.name)

bool prose_load(struct error *err)
{
    static const struct library_symbol symbols[] = {CMARK_FUNCTIONS(SYMBOL){0}};
    /* It brings in libcmark-gfm itself. Each release has a file name of its own. */
    static struct library library = {
        "cmark-gfm",
        "cmark-gfm",
        {"libcmark-gfm-extensions.so.0.29.0.gfm.13", "libcmark-gfm-extensions.so." CMARK_GFM_VERSION_STRING,
         "libcmark-gfm-extensions.so.0.29.0.gfm.6", "libcmark-gfm-extensions.dylib"},
        .symbols = symbols};
    if (!library_load(&library, err))
        return false;
    cmark.gfm_core_extensions_ensure_registered();
    return true;
}

static cmark_node *text_node(cmark_node_type type, const char *text)
{
    cmark_node *node = cmark.node_new(type);
    cmark.node_set_literal(node, text);
    return node;
}

/* Any other address, such as a file's, leads nowhere, and is shown when the pointer rests on its words. */
static cmark_node *link_node(cmark_node *given)
{
    const char *url = cmark.node_get_url(given);
    const bool leads_out =
        str_starts(url, "https://") || str_starts(url, "http://") || str_starts(url, "mailto:");
    cmark_node *link = cmark.node_new(CMARK_NODE_LINK);
    cmark.node_set_url(link, leads_out ? url : "#!");
    cmark.node_set_title(link, leads_out ? "" : url);
    if (!cmark.node_first_child(given))
        cmark.node_append_child(link, text_node(CMARK_NODE_TEXT, url));
    for (cmark_node *child; (child = cmark.node_first_child(given)) && cmark.node_append_child(link, child);)
        continue;
    return link;
}

/* What takes the place of a node that must not be rendered as it is, or NULL. */
static cmark_node *replacement_for(cmark_node *node, bool is_leaving)
{
    switch (cmark.node_get_type(node)) {
    case CMARK_NODE_HTML_BLOCK:
        return text_node(CMARK_NODE_CODE_BLOCK, cmark.node_get_literal(node));
    case CMARK_NODE_HTML_INLINE:
        return text_node(CMARK_NODE_TEXT, cmark.node_get_literal(node));
    case CMARK_NODE_LINK:
    case CMARK_NODE_IMAGE:
        return is_leaving ? link_node(node) : NULL;
    default:
        return NULL;
    }
}

static void make_harmless(cmark_node *document)
{
    cmark_iter *walk = cmark.iter_new(document);
    for (cmark_event_type event; (event = cmark.iter_next(walk)) != CMARK_EVENT_DONE;) {
        cmark_node *node = cmark.iter_get_node(walk),
                   *replacement = replacement_for(node, event == CMARK_EVENT_EXIT);
        const int level = cmark.node_get_heading_level(node);
        if (level && event == CMARK_EVENT_EXIT)
            cmark.node_set_heading_level(node, level > 4 ? 6 : level + 2);
        if (replacement && !cmark.node_replace(node, replacement))
            cmark.node_free(replacement);
        if (replacement)
            cmark.node_free(node);
    }
    cmark.iter_free(walk);
}

void prose_append_html(struct buf *out, struct span markdown)
{
    static const char *const extensions[] = {"table", "strikethrough", "autolink", "tasklist"};
    /* People and models mean their line breaks, and one ~ for "about". */
    const int options = CMARK_OPT_HARDBREAKS | CMARK_OPT_STRIKETHROUGH_DOUBLE_TILDE;
    cmark_parser *parser = cmark.parser_new(options);
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        cmark.parser_attach_syntax_extension(parser, cmark.find_syntax_extension(extensions[i]));
    cmark.parser_feed(parser, markdown.start, markdown.length);
    cmark_node *document = cmark.parser_finish(parser);
    make_harmless(document);
    AUTO_FREE char *html = cmark.render_html(document, options, NULL);
    utf8_append_printable(out, html, strlen(html));
    cmark.node_free(document);
    cmark.parser_free(parser);
}
