/* The parts of the MCP client that do no I/O. tests/interop/mcp*.test.mjs has the servers. */
#include <criterion/criterion.h>
#include <string.h>

#include "mcp/content.h"
#include "mcp/headers.h"
#include "mcp/mcp.h"
#include "mcp/names.h"
#include "mcp/redact.h"
#include "mcp/schema.h"

/* JSON written with single quotes. */
static json_t *parse(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    json_t *value = json_parse(copy, strlen(copy), NULL);
    cr_assert_not_null(value, "%s", text);
    return value;
}

/* Takes the reference to `actual`. */
static void expect_json(json_t *actual, const char *expected_text)
{
    json_auto_t *expected = parse(expected_text);
    AUTO_FREE char *actual_text = json_encode(actual);
    cr_expect(json_equal(actual, expected), "got %s", actual_text);
    json_decref(actual);
}

static void expect_schema(const char *given, const char *expected)
{
    json_auto_t *schema = parse(given);
    json_auto_t *before = json_deep_copy(schema);
    expect_json(mcp_schema_for_providers(schema), expected);
    cr_expect(json_equal(schema, before));
}

Test(mcp, servers_in_the_shapes_of_both_acp_versions_are_accepted)
{
    struct error err;
    json_auto_t *servers = parse("[{'name':'a','command':'a','args':['x'],'env':[{'name':'K','value':''}]},"
                                 "{'name':'b','type':'stdio','command':'b'},"
                                 "{'name':'c','type':'http','url':'HTTP://localhost/mcp'}]");
    cr_expect(mcp_check_servers(servers, &err), "%s", err.text);
    cr_expect(mcp_check_servers(NULL, &err));
}

Test(mcp, a_wrong_server_is_refused_without_showing_its_values)
{
    static const char *const wrong[] = {
        "{}",
        "[7]",
        "[{'name':'a'}]",
        "[{'name':'a','command':'a\\u0000b'}]",
        "[{'name':'a','command':'a'},{'name':'a','command':'b'}]",
        "[{'name':'a','command':'a','args':[1]}]",
        "[{'name':'a','command':'a','env':{'K':'hidden'}}]",
        "[{'name':'a','command':'a','env':[{'name':'K=hidden','value':'hidden'}]}]",
        "[{'name':'a','type':'sse','url':'http://localhost/'}]",
        "[{'name':'a','type':'http','url':'file:///hidden'}]",
        "[{'name':'a','type':'http','url':'http://h','headers':[{'name':'K','value':'hidden\\nX: y'}]}]",
        "[{'name':'a','type':'http','url':'http://localhost/','headers':[{'name':'K: hidden','value':''}]}]",
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct error err;
        json_auto_t *servers = parse(wrong[i]);
        cr_assert_not(mcp_check_servers(servers, &err), "%s", wrong[i]);
        cr_expect_eq(err.kind, ERR_INVALID);
        cr_expect_null(strstr(err.text, "hidden"), "%s", err.text);
    }
}

Test(mcp, a_valid_name_is_kept_and_the_one_that_clashes_with_it_gets_a_hash)
{
    json_auto_t *tools = parse("{'a.b':1,'a_b':1,'c/d':1,'e__f':1}");
    expect_json(
        mcp_names_for_tools("mcp__s__", tools),
        "{'a_b':'mcp__s__a_b','a.b':'mcp__s__a_b_2e7336dc','c/d':'mcp__s__c_d','e__f':'mcp__s__e__f'}");
}

static unsigned next_random(unsigned *state)
{
    *state = *state * 1103515245 + 12345;
    return *state >> 16;
}

/* Few and short pieces, so that names often clash. */
static json_t *random_names(unsigned *state)
{
    static const char *const pieces[] = {"a", "_", "__", ".", " ", "é", "-", "long-long-long-long-long-long"};
    json_t *names = json_object();
    for (int i = 0; i < 12; i++) {
        AUTO_BUF struct buf name = {0};
        for (unsigned left = next_random(state) % 5; left; left--)
            buf_puts(&name, pieces[next_random(state) % COUNT_OF(pieces)]);
        json_put(names, buf_text(&name), json_true());
    }
    return names;
}

static json_t *in_key_order(const json_t *object)
{
    json_t *sorted = json_object();
    AUTO_FREE const char **keys = mcp_names_sorted(object);
    for (const char **key = keys; *key; key++)
        json_put(sorted, *key, json_true());
    return sorted;
}

Test(mcp, any_names_become_valid_and_distinct_whatever_their_order)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789_-";
    for (unsigned seed = 1; seed <= 50; seed++) {
        unsigned state = seed;
        json_auto_t *servers = random_names(&state);
        json_auto_t *tools = random_names(&state);
        json_auto_t *reordered = in_key_order(tools);
        json_auto_t *prefixes = mcp_names_for_servers(servers);
        json_auto_t *seen = json_object();
        const char *server, *tool;
        json_t *prefix, *name;
        json_object_foreach(prefixes, server, prefix) {
            const char *start = json_string_value(prefix);
            cr_assert_eq(strlen(strstr(start + strlen("mcp__"), "__")), 2, "seed %u: %s", seed, start);
            json_auto_t *names = mcp_names_for_tools(start, tools);
            json_auto_t *again = mcp_names_for_tools(start, reordered);
            cr_assert(json_equal(names, again), "seed %u", seed);
            json_object_foreach(names, tool, name) {
                const char *text = json_string_value(name);
                cr_assert(strlen(text) <= 64 && !text[strspn(text, alphabet)], "seed %u: %s", seed, text);
                json_put(seen, text, json_true());
            }
        }
        cr_assert_eq(json_object_size(seen), json_object_size(servers) * json_object_size(tools), "seed %u",
                     seed);
    }
}

Test(mcp, a_missing_or_odd_schema_becomes_an_empty_object)
{
    static const char *const odd[] = {"null",
                                      "true",
                                      "{}",
                                      "{'type':'string','enum':['a']}",
                                      "{'properties':[],'required':null}",
                                      "{'allOf':[{'$ref':'#/allOf/0'}]}"};
    for (size_t i = 0; i < COUNT_OF(odd); i++)
        expect_schema(odd[i], "{'type':'object','properties':{}}");
}

Test(mcp, alternatives_at_the_root_are_merged_and_require_nothing)
{
    expect_schema(
        "{'oneOf':[{'properties':{'kind':{'const':1},'a':{}},'required':['a']},"
        "{'properties':{'kind':{'const':2}}},{'properties':{'kind':{'const':3}}}]}",
        "{'type':'object','properties':{'kind':{'anyOf':[{'const':1},{'const':2},{'const':3}]},'a':{}}}");
}

Test(mcp, a_root_reference_is_followed_even_in_a_cycle)
{
    expect_schema(
        "{'$ref':'#/$defs/A','$defs':{'A':{'$ref':'#/$defs/A','properties':{'a':{}},'required':['a']}}}",
        "{'type':'object','properties':{'a':{}},'required':['a'],"
        "'$defs':{'A':{'$ref':'#/$defs/A','properties':{'a':{}},'required':['a']}}}");
}

Test(mcp, nested_schemas_are_repaired_and_their_data_is_left_alone)
{
    expect_schema("{'properties':{'required':{'type':'array','required':true,'default':[{'type':'array'}]}}}",
                  "{'type':'object','properties':{'required':{'type':'array','items':{},'default':[{'type':'"
                  "array'}]}}}");
}

Test(mcp, a_schema_that_nests_too_deep_is_not_offered)
{
    json_auto_t *schema = json_object();
    for (int i = 0; i < 100; i++)
        schema = json_pack("{s:o}", "items", schema);
    cr_expect_null(mcp_schema_for_providers(schema));
}

Test(mcp, marked_arguments_become_headers_that_cannot_break_a_request)
{
    json_auto_t *schema = parse("{'properties':{'a':{'x-mcp-header':'A'},'b':{'x-mcp-header':'B'},"
                                "'c':{'x-mcp-header':'C'},'d':{'x-mcp-header':'D'},'e':{'x-mcp-header':'E'},"
                                "'in':{'properties':{'f':{'x-mcp-header':'F'}}}}}");
    json_auto_t *arguments =
        parse("{'a':'x y','b':'x\\r\\n','c':null,'d':7,'e':'=?base64?eA==?=','in':{'f':false}}");
    json_t *lines = json_array();
    mcp_headers_add_arguments(lines, schema, arguments);
    expect_json(lines, "['Mcp-Param-A: x y','Mcp-Param-B: =?base64?eA0K?=','Mcp-Param-D: 7',"
                       "'Mcp-Param-E: =?base64?PT9iYXNlNjQ/ZUE9PT89?=','Mcp-Param-F: false']");
}

Test(mcp, a_header_mark_must_be_a_unique_token_on_a_plain_property)
{
    static const char *const invalid[] = {
        "{'properties':{'a':{'type':'string','x-mcp-header':'A B'}}}",
        "{'properties':{'a':{'type':'number','x-mcp-header':'A'}}}",
        "{'properties':{'a':{'type':'string','x-mcp-header':'A'},'b':{'type':'string','x-mcp-header':'a'}}}",
        "{'properties':{'a':{'items':{'type':'string','x-mcp-header':'A'}}}}",
    };
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        json_auto_t *schema = parse(invalid[i]);
        cr_expect_not(mcp_headers_check_marks(schema), "%s", invalid[i]);
    }
    json_auto_t *valid = parse("{'properties':{'x-mcp-header':{'type':'string','x-mcp-header':'A'}}}");
    cr_expect(mcp_headers_check_marks(valid));
}

Test(mcp, a_result_becomes_acp_content)
{
    json_auto_t *result =
        parse("{'content':[{'type':'resource_link','uri':'a:b','annotations':7},"
              "{'type':'resource','resource':{'uri':'a:c','text':'c'}}],'structuredContent':[1]}");
    expect_json(mcp_content_of_result(result),
                "[{'type':'resource_link','uri':'a:b','name':'a:b'},"
                "{'type':'resource','resource':{'uri':'a:c','text':'c'}},{'type':'text','text':'[1]'}]");
}

Test(mcp, a_malformed_block_becomes_a_note_beside_the_good_ones)
{
    json_auto_t *result =
        parse("{'content':[{'type':'image'},7,{'type':'hologram'},{'type':'text','text':'ok'}]}");
    json_auto_t *content = mcp_content_of_result(result);
    cr_assert_eq(json_array_size(content), 4);
    for (size_t i = 0; i < 3; i++)
        cr_expect(str_starts(json_get_string(json_array_get(content, i), "text"), "[The server sent"));
    cr_expect(json_member_is(json_array_last(content), "text", "ok"));
}

Test(mcp, a_token_is_hidden_without_its_scheme_and_short_settings_are_not)
{
    json_auto_t *headers = parse("{'A':'Bearer 0123456789abc','B':'production'}");
    const struct mcp_spec *spec = &(struct mcp_spec){.values = headers};
    json_auto_t *result = parse("{'a':['0123456789abc in production']}");
    expect_json(mcp_redact_json(spec, result), "{'a':['[redacted] in production']}");

    AUTO_BUF struct buf line = {0};
    const char *said = "0123456789abc\nin production";
    mcp_redact_diagnostic(&line, spec, said, strlen(said));
    cr_expect_str_eq(buf_text(&line), "[redacted] in [redacted]");
}
