/* Prompts, forms, resources and structured results, without a server. */
#include <criterion/criterion.h>

#include "mcp/catalog.h"
#include "mcp/content.h"
#include "mcp/elicitation.h"
#include "mcp/prompt.h"
#include "pool.h"

TestSuite(mcp_features, .fini = pool_drain);

static const char *arguments_in(const char *words)
{
    const json_t *prompt = pooled_json("{'arguments':[{'name':'file','required':true},{'name':'focus'}]}");
    struct error err;
    const json_t *arguments = pooled(mcp_prompt_arguments(prompt, words, &err));
    return arguments ? pooled_encoding(arguments) : pooled_text("%s", err.text);
}

Test(mcp_features, words_fill_a_prompts_arguments_in_order_and_the_last_takes_the_rest)
{
    expect_text(arguments_in("a.c"), "{'file':'a.c'}");
    expect_text(arguments_in("a.c  is x=1 safe?"), "{'file':'a.c','focus':'is x=1 safe?'}");
    expect_text(arguments_in("\"my file\" \"the loop\""), "{'file':'my file','focus':'the loop'}");
    expect_text(arguments_in("focus=speed my file"), "{'focus':'speed','file':'my file'}");
    expect_text(arguments_in("focus=speed"), "needs its argument \"file\"");
    expect_text(arguments_in(""), "needs its argument \"file\"");
}

Test(mcp_features, words_for_a_prompt_that_takes_none_are_not_dropped_in_silence)
{
    struct error err;
    cr_assert_null(mcp_prompt_arguments(pooled_json("{}"), "and be brief", &err));
    expect_text(err.text, "has no argument for \"and be brief\"");
}

static size_t blocks_of(const char *texts, const char *structured)
{
    const json_t *result = pooled_json("{'content':[%s],'structuredContent':%s}", texts, structured);
    return json_array_size(pooled(mcp_content_of_result(result)));
}

Test(mcp_features, structured_content_is_shown_beside_the_text_unless_they_say_the_same)
{
    cr_expect_eq(blocks_of("{'type':'text','text':'Found 1 row.'}", "{'rows':[{'id':7}]}"), 2);
    cr_expect_eq(blocks_of("{'type':'text','text':'{ \\'b\\': 2, \\'a\\': 1 }'}", "{'a':1,'b':2}"), 1);
    cr_expect_eq(blocks_of("{'type':'text','text':'hello'}", "{'result':'hello'}"), 1);
    cr_expect_eq(blocks_of("{'type':'text','text':'1'},{'type':'text','text':'2'}", "{'result':[1,2]}"), 2);
    cr_expect_eq(blocks_of("{'type':'text','text':'1'}", "{'result':[1,2]}"), 2);
}

Test(mcp_features, a_form_is_put_in_acps_terms)
{
    const json_t *given = pooled_json("{'properties':{'a':{'type':'string','enum':['x'],'enumNames':['X']},"
                                      "'b':{'type':'string','format':'uuid'},'c':{'type':'object'}},"
                                      "'required':['a','gone']}");
    expect_json(pooled(mcp_elicitation_form(given)),
                "{'type':'object','properties':{'a':{'type':'string','oneOf':[{'const':'x','title':'X'}]},"
                "'b':{'type':'string'}},'required':['a']}");
    cr_expect_null(
        mcp_elicitation_form(pooled_json("{'properties':{'c':{'type':'object'}},'required':['c']}")));
}

Test(mcp_features, a_dialogue_keeps_its_speakers_and_an_image_resource_is_an_image)
{
    const json_t *prompt =
        pooled_json("{'messages':[{'role':'assistant','content':{'type':'text','text':'a'}}]}");
    expect_json(pooled(mcp_content_of_prompt(prompt)),
                "[{'type':'text','text':'[assistant]'},{'type':'text','text':'a'}]");
    const json_t *read = pooled_json("{'contents':[{'uri':'a:b','mimeType':'image/png','blob':'AAAA'}]}");
    expect_json(pooled(mcp_content_of_resource(read)),
                "[{'type':'image','data':'AAAA','mimeType':'image/png'}]");
}

Test(mcp_features, a_servers_own_tool_keeps_a_name_that_a_resource_tool_would_take)
{
    const struct mcp_listed listed = {.tools = pooled_json("{'read_resource':{'name':'read_resource'}}"),
                                      .templates = pooled_json("{'a:{b}':{}}")};
    CLEANUP(mcp_catalog_free)
    struct mcp_catalog catalog = mcp_catalog_build(listed, &(struct mcp_spec){.prefix = "mcp__s__"}, false);
    cr_assert_eq(catalog.count, 3);
    cr_expect_eq(mcp_catalog_find(&catalog, "mcp__s__read_resource")->kind, MCP_ROUTE_TOOL);
    cr_expect(str_starts(json_get_string(catalog.routes[2].definition, "name"), "mcp__s__read_resource_"));
}
