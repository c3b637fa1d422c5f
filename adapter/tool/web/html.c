#include "tool/web/html.h"

#include <gumbo.h>
#include <string.h>

#include "base/library.h"

#define GUMBO_FUNCTIONS(X)                                                                                   \
    X(gumbo_, parse_with_options)                                                                            \
    X(gumbo_, destroy_output) X(gumbo_, get_attribute) X(gumbo_, normalized_tagname)
#define SYMBOL(prefix, name) LIBRARY_SYMBOL(prefix##name, gumbo.name)
#define NO_BREAK_SPACE "\xc2\xa0"

enum { DEEPEST_INDENT = 40 };

static struct {
    GUMBO_FUNCTIONS(LIBRARY_POINTER)
    const GumboOptions *default_options;
} gumbo;

/* White space is only owed until some text follows, so none is left at the end of a line or the page. */
struct html_writer {
    struct buf *out;
    int owed_breaks;
    bool owes_space, at_block_start, in_pre;
    int indent;       /* of the list item that is open */
    long next_number; /* of an ordered list's next item; negative in any other */
};

bool html_load(struct error *err)
{
    static const struct library_symbol symbols[] = {
        GUMBO_FUNCTIONS(SYMBOL) LIBRARY_SYMBOL(kGumboDefaultOptions, gumbo.default_options){0}};
    static struct library library = {"gumbo",
                                     "libgumbo1",
                                     {"libgumbo.so.3", "libgumbo.so.2", "libgumbo.so.1", "libgumbo.dylib"},
                                     .symbols = symbols};
    return library_load(&library, err);
}

static void owe_breaks(struct html_writer *w, int count)
{
    if (!w->at_block_start && w->owed_breaks < count)
        w->owed_breaks = count;
}

static void put(struct html_writer *w, const char *text, size_t length)
{
    if (w->owed_breaks)
        buf_printf(w->out, "%.*s%*s", w->owed_breaks, "\n\n",
                   w->indent < DEEPEST_INDENT ? w->indent : DEEPEST_INDENT, "");
    else if (w->owes_space && !w->at_block_start)
        buf_putc(w->out, ' ');
    w->owed_breaks = 0;
    w->owes_space = w->at_block_start = false;
    buf_add(w->out, text, length);
}

static void put_mark(struct html_writer *w, const char *mark)
{
    put(w, mark, strlen(mark));
}

static void put_text(struct html_writer *w, const char *text)
{
    for (; *text; text++) {
        bool is_no_break = str_starts(text, NO_BREAK_SPACE);
        text += is_no_break;
        if (!w->in_pre && (is_no_break || strchr(" \t\r\n\f", *text)))
            w->owes_space = true;
        else
            put(w, is_no_break ? " " : text, 1);
    }
}

static const char *attribute(const GumboElement *element, const char *name)
{
    const GumboAttribute *found = gumbo.get_attribute(&element->attributes, name);
    return found ? found->value : NULL;
}

/* By name, since the numbers of tags differ between releases of gumbo. */
static bool is_one_of(const GumboElement *element, const char *names)
{
    return str_is_listed(gumbo.normalized_tagname(element->tag), names);
}

static bool is_list(const GumboElement *element)
{
    return is_one_of(element, "ul ol");
}

static void put_element(struct html_writer *w, const GumboElement *element);

static void put_children(struct html_writer *w, const GumboElement *element)
{
    for (unsigned i = 0; i < element->children.length; i++) {
        const GumboNode *node = element->children.data[i];
        /* Many pages put a list straight into another, outside any item. */
        int indent =
            node->type == GUMBO_NODE_ELEMENT && is_list(element) && is_list(&node->v.element) ? 2 : 0;
        w->indent += indent;
        if (node->type == GUMBO_NODE_ELEMENT)
            put_element(w, &node->v.element);
        else if (node->type == GUMBO_NODE_TEXT || node->type == GUMBO_NODE_WHITESPACE)
            put_text(w, node->v.text.text);
        w->indent -= indent;
    }
}

/* Writes nothing, not even the marks, for an element without text. */
static void put_between(struct html_writer *w, const GumboElement *element, const char *open,
                        const char *close)
{
    const struct html_writer before = *w;
    size_t start = w->out->length;
    put_mark(w, open);
    w->at_block_start = true;
    put_children(w, element);
    if (w->at_block_start) {
        buf_truncate(w->out, start);
        *w = before;
    } else {
        buf_puts(w->out, close);
    }
}

static void put_item(struct html_writer *w, const GumboElement *element)
{
    AUTO_FREE char *marker = w->next_number < 0 ? xstrdup("- ") : xasprintf("%ld. ", w->next_number++);
    owe_breaks(w, 1);
    put_mark(w, marker);
    w->at_block_start = true;
    w->indent += (int)strlen(marker);
    put_children(w, element);
    w->indent -= (int)strlen(marker);
    w->at_block_start = false;
    owe_breaks(w, 1);
}

static void put_list(struct html_writer *w, const GumboElement *element)
{
    const char *start = attribute(element, "start");
    long outer = w->next_number;
    w->next_number = !is_one_of(element, "ol") ? -1 : start ? (int)strtol(start, NULL, 10) : 1;
    put_children(w, element);
    w->next_number = outer;
}

static void put_pre(struct html_writer *w, const GumboElement *element)
{
    put_mark(w, "```\n");
    w->in_pre = true;
    put_children(w, element);
    w->in_pre = false;
    w->owed_breaks = 0;
    buf_puts(w->out, w->out->data[w->out->length - 1] == '\n' ? "```" : "\n```");
}

static void put_content(struct html_writer *w, const GumboElement *element)
{
    const char *target = attribute(element, "href"), *alt = attribute(element, "alt");
    if (is_one_of(element, "h1 h2 h3 h4 h5 h6")) {
        put_between(w, element, &"###### "['6' - gumbo.normalized_tagname(element->tag)[1]], "");
    } else if (is_list(element)) {
        put_list(w, element);
    } else if (is_one_of(element, "li")) {
        put_item(w, element);
    } else if (is_one_of(element, "pre")) {
        put_pre(w, element);
    } else if (is_one_of(element, "code")) {
        put_between(w, element, "`", "`");
    } else if (is_one_of(element, "a") && target && *target && *target != '#') {
        AUTO_FREE char *close = xasprintf("](%s)", target);
        put_between(w, element, "[", close);
    } else if (is_one_of(element, "img") && alt && *alt) {
        AUTO_FREE char *label = xasprintf("[image: %s]", alt);
        put_text(w, label);
    } else {
        if (is_one_of(element, "td th") && !w->owed_breaks && !w->at_block_start)
            put_text(w, " | ");
        put_children(w, element);
    }
}

static void put_element(struct html_writer *w, const GumboElement *element)
{
    static const char paragraphs[] = "h1 h2 h3 h4 h5 h6 p pre title table ul ol dl blockquote hr";
    static const char lines[] =
        "br div tr dt dd section article header footer nav main aside figure option summary";
    if (is_one_of(element, "script style svg iframe") || attribute(element, "hidden"))
        return;
    int breaks = is_one_of(element, paragraphs) ? (w->indent ? 1 : 2) : is_one_of(element, lines);
    if (w->in_pre && is_one_of(element, "br"))
        put_mark(w, "\n");
    else if (!w->in_pre)
        owe_breaks(w, breaks);
    (w->in_pre ? put_children : put_content)(w, element);
    if (!w->in_pre)
        owe_breaks(w, breaks);
}

void html_append_text(struct buf *out, const char *html)
{
    GumboOptions options = *gumbo.default_options;
    options.max_errors = 0; /* each would hold a copy of the stack of open tags */
    GumboOutput *page = gumbo.parse_with_options(&options, html, strlen(html));
    put_element(&(struct html_writer){out, .at_block_start = true, .next_number = -1},
                &page->root->v.element);
    gumbo.destroy_output(&options, page);
}
