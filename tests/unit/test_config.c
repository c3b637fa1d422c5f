#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"
#include "config/jsonc.h"
#include "provider_support.h"
#include "scratch.h"
#include "tool/tool.h"

static struct config *config;
static struct error err;

static void end_test(void)
{
    config_free(config);
    pool_drain();
    scratch_remove();
}

TestSuite(config, .init = use_bare_environment, .fini = end_test);

static void load(struct config_flags flags)
{
    config_free(config);
    config = config_load(&flags, &err);
    cr_assert_not_null(config, "%s", err.text);
}

static void expect_mistake(const char *file, const char *message)
{
    write_config(file);
    cr_assert_null(config_load(&(struct config_flags){0}, &err), "%s was accepted", file);
    expect_to_hold(err.text, message);
}

Test(config, with_no_file_everything_has_a_default)
{
    load((struct config_flags){0});
    cr_expect_str_eq(config->db, scratch_path(".local/share/stet/stet.db"));
    cr_expect_eq(config->mode, MODE_ASK);
    cr_expect_null(config->provider);
    expect_same_json(config->mcp_servers, "{}");
}

Test(config, a_flag_wins_over_a_variable_which_wins_over_the_file_unless_it_is_empty)
{
    write_config("{'model': 'file', 'mode': 'Plan', 'contextWindow': 1000}");
    setenv("STET_MODEL", "variable", 1);
    setenv("STET_CONTEXT_WINDOW", "2000", 1);
    setenv("STET_MODE", "", 1);
    load((struct config_flags){.model = "flag"});
    cr_expect_str_eq(config->model, "flag");
    cr_expect_eq(config->context_window, 2000);
    cr_expect_eq(config->mode, MODE_PLAN);
}

Test(config, the_address_and_model_in_the_file_do_not_apply_to_another_provider)
{
    write_config("{'provider': 'vllm ', 'baseUrl': 'http://localhost:1/v1', 'model': 'm'}");
    load((struct config_flags){.provider = "VLLM"});
    cr_expect_str_eq(config->base_url, "http://localhost:1/v1");
    load((struct config_flags){.provider = "anthropic"});
    cr_expect(!config->base_url && !config->model);
    load((struct config_flags){.script = "replies.json"});
    cr_expect(str_equal(config->provider, "script") && !config->model);
}

Test(config, no_path_leads_into_the_workspace)
{
    write_config("{'db': 'my.db', 'script': '~/s.json'}");
    scratch_write("work/stet/config.json", "{\"mode\": \"auto\"}");
    cr_assert_eq(chdir(scratch_path("work")), 0);
    setenv("XDG_CONFIG_HOME", ".", 1);
    load((struct config_flags){0});
    cr_expect_eq(config->mode, MODE_ASK);
    cr_expect_str_eq(config->db, scratch_path(".config/stet/my.db"));
    cr_expect_str_eq(config->script, scratch_path("s.json"));
}

Test(config, a_bom_crlf_comments_and_trailing_commas_read_like_a_clean_file)
{
    write_config("\xef\xbb\xbf// mine\r\n{ /* a 'b */ 'model': 'a//b,}/*', \r\n'permissions': {'allow': "
                 "['fetch', 'shell(git *)',],}, // end\r\n}");
    load((struct config_flags){0});
    cr_expect_str_eq(config->model, "a//b,}/*");
    expect_same_json(config->permissions, "{'allow': ['fetch', 'shell(git *)']}");
}

Test(config, utf16_and_an_empty_file_are_read)
{
    static const char text[] = "\xff\xfe{\0\"\0d\0b\0\"\0:\0\"\0/\0\xe9\0\"\0}\0";
    const char *path = write_config(" // nothing yet\n");
    load((struct config_flags){0});
    cr_assert(file_replace(path, text, sizeof text - 1, 0600, &err));
    load((struct config_flags){0});
    cr_expect_str_eq(config->db, "/é");
}

Test(config, a_mistake_is_named_by_line_and_key)
{
    expect_mistake("{\n/*\n*/\n'modle': 'x'}", "line 4: unknown key 'modle'");
    expect_mistake("{'providers': {\n'a': {'baseUrl': 'localhost'}}}",
                   "line 2: 'providers.a.baseUrl' must be a URL");
    expect_mistake("{'permissions': {'deny': ['fetch',\n'shell(rm']}}",
                   "line 2: 'permissions.deny[1]' must be a rule");
    expect_mistake("{'mode': 'ask',\n'mode': 'auto'}", "line 2: 'mode' is given twice");
    expect_mistake("{'providers': [''],\n'providers': {'a': {}}}", "line 2: 'providers' is given twice");
    expect_mistake("{'mode': 'yolo'}", "'mode' must be one of ask, edit, plan, auto");
    expect_mistake("{'contextWindow': '8000'}", "'contextWindow' must be a whole number");
    expect_mistake("{'maxRetries': -1}", "'maxRetries' must be from 0 to 100");
    expect_mistake("{'db': 'a\\u0000b'}", "'db' must be free of NUL");
    expect_mistake("{'mcpServers': {'x': {}}}",
                   "'mcpServers.x' must be a server with either a command or a url");
    expect_mistake("{'providers': {'a/b': {}}}", "'providers.a/b' must be a name");
    expect_mistake("{\n\n'model': x}", "line 3, near 'model': Not valid JSON");
    expect_mistake("[]", "line 1: the whole must be an object");
}

Test(config, a_rule_that_could_never_apply_is_a_mistake)
{
    static const char *const cases[][2] = {
        {"Bash(git push:*)", "a rule for read, write"},
        {"shel", "a rule for read, write"},
        {"mcp__docs", "a rule for read, write"},
        {"mcp__my.docs__*", "a rule for read, write"},
        {"mcp__docs__find(x)", "a name alone"},
        {"fetch(https://example.com)", "a rule with a host alone"},
        {"fetch(example.com/a/*)", "a rule with a host alone"},
        {"read($HOME/.ssh)", "a path without variables"},
        {"shell(rm\xc2\xa0*)", "typed with plain spaces"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_mistake(pooled_text("{'permissions': {'deny': [\n'%s']}}", cases[i][0]),
                       pooled_text("line 2: 'permissions.deny[0]' must be %s", cases[i][1]));
}

Test(config, a_rule_may_name_any_tool)
{
    json_t *rules = pooled(json_pack("[s,s,s,s,s,s,s]", "*", "mcp__*", "mcp__a-b__c_d", "mcp__a__*(*)",
                                     "Read(à/$id.tsx)", "shell($EDITOR a/b)", "fetch([::1]:80)"));
    load((struct config_flags){0});
    struct toolbox *toolbox = toolbox_new(&(struct toolbox_options){.config = config, .cwd = "/"});
    const json_t *definitions = pooled(toolbox_definitions(toolbox, false));
    json_each(definitions, i, definition)
        json_array_append(rules, json_get(definition, "name"));
    toolbox_free(toolbox);
    AUTO_FREE char *list = json_encode(rules);
    write_config(pooled_text("{'permissions': {'allow': %s}}", list));
    load((struct config_flags){0});
    cr_expect(json_equal(json_get(config->permissions, "allow"), rules));
}

Test(config, a_syntax_error_does_not_quote_a_key)
{
    expect_mistake("{'providers': {'a': {'apiKey' 'sk-short'}}}", "line 1");
    cr_expect_null(strstr(err.text, "sk-short"));
}

Test(config, a_bad_flag_or_variable_is_named)
{
    cr_expect_null(config_load(&(struct config_flags){.context_window = "8k"}, &err));
    expect_to_hold(err.text, "--context-window must be a number");
    setenv("STET_BASE_URL", "localhost:8080", 1);
    cr_expect_null(config_load(&(struct config_flags){0}, &err));
    expect_to_hold(err.text, "STET_BASE_URL must start with http");
}

Test(config, a_failed_reload_changes_nothing)
{
    write_config("{'model': 'old'}");
    load((struct config_flags){0});
    write_config("{'model': 'new', 'mode': 1}");
    cr_expect_not(config_reload(config, &err));
    cr_expect_str_eq(config->model, "old");
    write_config("{'model': 'new'}");
    cr_expect(config_reload(config, &err));
    cr_expect_str_eq(config->model, "new");
}

static void expect_update(const char *before, const char *changes, const char *after)
{
    const char *path = write_config(before);
    json_t *parsed = pooled_json("%s", changes);
    AUTO_FREE char *expected = requote(after);
    AUTO_BUF struct buf text = {0};
    cr_assert(jsonc_update(path, parsed, &err) && file_read(path, 1000, &text, &err), "%s", err.text);
    cr_expect_str_eq(buf_text(&text), expected, "%s", buf_text(&text));
}

Test(config, an_update_leaves_all_other_text_as_it_was)
{
    expect_update("", "{'a': 1, 'b': 2, 'c': null}", "{\n  'b': 2,\n  'a': 1\n}\n");
    expect_update("// {\n{'x': {'a': 0}, 'a': 0 /* why */,}", "{'a': 1}",
                  "// {\n{'x': {'a': 0}, 'a': 1 /* why */,}");
    expect_update("{\n  'a': 1,\n  'b': 2\n}", "{'a': null}", "{\n  'b': 2\n}");
    expect_update("{\n  'a': 1, // one\n  'b': 2\n}", "{'b': null}", "{\n  'a': 1 // one\n}");
    expect_update("{'a': 1 /* , */,}", "{'a': null}", "{ /* , */}");
}

Test(config, an_update_passes_over_invisible_characters)
{
    expect_update(UTF8_BOM UTF8_BOM "{'a': 1}", "{'b': 2}", UTF8_BOM "{\n  'b': 2,'a': 1}");
    expect_update("// why\n" UTF8_BOM "{'a': 1}", "{'a': 2}", "// why\n" UTF8_BOM "{'a': 2}");
    expect_update("{'a': 1\xc2\xa0, 'b': 2}", "{'a': null}", "{\xc2\xa0 'b': 2}");
}

Test(config, an_update_takes_a_key_that_needs_escapes)
{
    expect_update("", "{'/a\\b\\\\c\\'': 1}", "{\n  '/a\\b\\\\c\\'': 1\n}\n");
    expect_update("{'a\\\\b': 1}", "{'a\\\\b': 2}", "{'a\\\\b': 2}");
    expect_update("{'\\u0061': 1}", "{'a': 2}", "{'\\u0061': 2}");
}

Test(config, a_damaged_file_is_either_read_or_named_by_line)
{
    extern const char config_schema_text[];
    static const char damage[] = "\"\\/*,:{}[]\n x\xff";
    AUTO_FREE char *good = requote("{ // c\n'mode': 'ask', /* d */ 'providers': {'a': {'headers': "
                                   "{'k\\u0041': 'v'}}}, 'permissions': {'deny': ['x',]}}");
    for (uint64_t round = 0; round < 500; round++) {
        seeded_start(round);
        AUTO_FREE char *text = xstrdup(good);
        size_t length = round % 4 ? strlen(good) : 1 + seeded_below(strlen(good));
        for (int i = 0; i < 2; i++)
            text[seeded_below(length)] = damage[seeded_below(sizeof damage)];
        json_auto_t *read = jsonc_parse("f", text, length, config_schema_text, &err);
        cr_assert(read || str_starts(err.text, "f, line "), "seed %d: %s", (int)round, err.text);
    }
}
