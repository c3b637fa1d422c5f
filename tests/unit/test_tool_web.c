#include "base/url.h"
#include "fake_host.h"
#include "tool/web/html.h"

static void load_parser(void)
{
    struct error err;
    cr_assert(html_load(&err), "%s", err.text);
}

TestSuite(tool_web, .init = load_parser);

Test(tool_web, entities_are_decoded_and_lists_keep_their_numbers_and_their_depth)
{
    AUTO_BUF struct buf text = {0};
    html_append_text(&text, "caf&eacute;&nbsp;&alpha;<ol "
                            "start=3><li><p>a</p><ul><li>b<li>c<br>d</ul><li>e</li><ul><li>f</ul></ol>"
                            "<img alt='a cat'><p hidden>no</p><a href=/x> <svg><text>no</text></svg></a>");
    cr_expect_str_eq(buf_text(&text),
                     "café α\n\n3. a\n   - b\n   - c\n     d\n4. e\n  - f\n\n[image: a cat]");
}

Test(tool_web, a_page_becomes_the_text_that_a_reader_sees)
{
    AUTO_BUF struct buf text = {0};
    html_append_text(&text,
                     "<!DOCTYPE html><title>T</title><style>p{}</style><SCRIPT>if(a<b)'</p>'</SCRIPT>"
                     "<h2 class='a>b'>Head</h2><!-- <p>no --><p>a  &amp;\n b &#233;&#xd83d;&odd; 1 < 2</p>"
                     "<ul><li><a href=\"/x?a&amp;b\">link</a><li><code>c</code></ul><pre> x\n  <b>y</b></pre>"
                     "<table><tr><td>1<td>2</table>");
    cr_expect_str_eq(buf_text(&text),
                     "T\n\n## Head\n\na & b é\xef\xbf\xbd&odd; 1 < 2\n\n- [link](/x?a&b)\n- `c`\n\n"
                     "```\n x\n  y\n```\n\n1 | 2");
}

Test(tool_web, broken_markup_loses_none_of_the_text_before_it)
{
    static const char *const pieces[] = {"<", ">", "</",   "<a href", "=",     "\"",  "'", "&", "&#",
                                         "x", ";", "<!--", "<script", "<pre>", "<h1", "/", " "};
    for (int round = 0; round < 1000; round++) {
        AUTO_BUF struct buf html = {0}, text = {0};
        buf_puts(&html, "start");
        fake_random_text(&html, pieces, COUNT_OF(pieces), 12);
        AUTO_FREE char *exact = xstrdup(html.data); /* so that a sanitizer sees any read past the end */
        html_append_text(&text, exact);
        cr_assert(str_starts(buf_text(&text), "start"), "%s", exact);
    }
}

Test(tool_web, a_reference_resolves_against_its_base_or_is_refused)
{
    static const char *const cases[][2] = {
        {"c d#e", "https://host/a/c%20d"},
        {"/é", "https://host/%C3%A9"},
        {"?y", "https://host/a/b?y"},
        {"//Other.:0080", "https://other:80/"},
        {"http://[::1]:8?q", "http://[::1]:8/?q"},
        {"ftp://host/", "refused"},
        {"http://a@b/", "refused"},
        {"http://a\\.b/", "refused"},
        {"http://%61/", "http://a/"},
        {"http://2130706433/", "http://127.0.0.1/"},
        {"../x/./y", "https://host/x/y"},
        {"http://é/", "refused"},
        {"http:///a", "http://a/"},
        {"http://[", "refused"},
        {"/a\r\nb", "https://host/a%0D%0Ab"},
    };
    struct error err;
    CLEANUP(url_free) struct url base = {0};
    cr_assert(url_parse(&base, "https://host/a/b?x/y", NULL, &err));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(url_free) struct url url = {0};
        cr_expect_str_eq(url_parse(&url, cases[i][0], &base, &err) ? url.text : "refused", cases[i][1]);
    }
}

Test(tool_web, an_address_has_one_spelling_with_or_without_a_final_dot)
{
    const char *cases[][2] = {{"http://127.1/", "127.0.0.1"},
                              {"http://127.1./", "127.0.0.1"},
                              {"http://0X7F000001..:81/", "127.0.0.1:81"},
                              {"https://0./", "0.0.0.0"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        CLEANUP(url_free) struct url url = {0};
        cr_assert(url_parse(&url, cases[i][0], NULL, &err));
        cr_expect_str_eq(url.host, cases[i][1]);
        cr_expect(url_host_is_loopback(url.host));
    }
}
