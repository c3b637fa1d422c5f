/* The shapes are those of other agents' tools, which models bring along. */
#include "fake_host.h"
#include "tool/arguments.h"

/* The arguments as the tool gets them, or why it does not. */
static void expect_reading(const char *tool, const char *given, const char *expected)
{
    json_auto_t *object = fake_json(given), *wanted = fake_json(expected);
    AUTO_FREE char *text = json_encode(object);
    json_auto_t *call = json_pack("{s:s}", "arguments", text);
    struct error err = {0};
    json_auto_t *arguments = arguments_read(tool_find(tool), call, &err);
    if (!wanted) {
        cr_expect_null(arguments, "%s", given);
        fake_expect_has(err.text, expected);
    }
    const char *key;
    json_t *value;
    json_object_foreach(wanted, key, value)
        cr_expect(json_equal(json_get(arguments, key), value), "%s of %s. %s", key, given, err.text);
}

Test(tool_arguments, what_is_plainly_meant_is_understood)
{
    static const char *const cases[][3] = {
        {"shell", "{'cmd':'ls','cwd':'docs','description':'List'}", "{'command':'ls','workdir':'docs'}"},
        {"shell", "{'command':['bash','-lc','a | b'],'timeout_ms':500}",
         "{'command':'a | b','timeout_s':0.5}"},
        {"shell", "{'command':['echo','$a b','']}", "{'command':'echo \\u0027$a b\\u0027 \\u0027\\u0027'}"},
        {"shell", "{'command':'a','timeout':300000,'run_in_background':'True'}",
         "{'timeout_s':300.0,'background':true}"},
        {"shell", "{'command':'a','timeout':30,'timeout_s':30,'tty':false,'env':null}", "{'timeout_s':30.0}"},
        {"shell",
         "{'cmd':'a','workdir':'b','yield_time_ms':1000,'max_output_tokens':6000,'shell':'/bin/bash'}",
         "{'command':'a','workdir':'b'}"},
        {"shell", "{'command':'a','mode':'sync','initial_wait':30}", "{'command':'a'}"},
        {"propose_plan", "{'plan':'p','allowedPrompts':[]}", "{'plan':'p'}"},
        {"read", "{'filePath':'a','startLine':'3','endLine':5}", "{'path':'a','offset':3,'limit':3}"},
        {"read", "{'path':'a','file_path':'a','view_range':[2,-1]}", "{'path':'a','offset':2}"},
        {"read", "'{\\u0022path\\u0022:\\u0022a\\u0022}'", "{'path':'a'}"},
        {"edit", "{'file_path':'a','oldString':'x','new_str':'','replaceAll':true}",
         "{'path':'a','old_text':'x','new_text':'','replace_all':true}"},
        {"write", "{'path':'a','file_text':'5'}", "{'content':'5'}"},
        {"grep", "{'pattern':'a','-C':2,'-c':true,'-i':true}",
         "{'context':2,'count':true,'ignore_case':true}"},
        {"plan", "{'todos':'[]','explanation':'x'}", "{'entries':[]}"},
        {"delegate", "{'prompt':'p','description':'d','subagent_type':'general-purpose'}", "{'task':'p'}"},
        {"mcp__a__b", "{'description':'kept','n':'5'}", "{'description':'kept','n':'5'}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_reading(cases[i][0], cases[i][1], cases[i][2]);
}

Test(tool_arguments, anything_else_is_refused_with_what_the_tool_takes)
{
    static const char *const cases[][3] = {
        {"shell", "{'command':'a','env':{'A':'1'}}",
         "no argument `env`, so nothing was run. It takes `command`, `workdir`"},
        {"shell", "{'command':'a','tty':true}", "no argument `tty`"},
        {"shell", "{'command':'a','shell':'/bin/zsh'}", "no argument `shell`"},
        {"shell", "{'command':'a','mode':'async'}", "no argument `mode`"},
        {"shell", "{'command':'a','cmd':'b'}", "`command` two values"},
        {"shell", "{'command':'a','timeout':2000}", "seconds or milliseconds"},
        {"shell", "{'command':['a',1]}", "must be a string"},
        {"write", "{'path':'a','content':'x','append':true}", "no argument `append`"},
        {"write", "{'path':'a','content':'x','overwrite':false}", "no argument `overwrite`"},
        {"edit", "{'path':'a','old_text':'x','new_text':'y','dry_run':true}", "no argument `dry_run`"},
        {"read", "{'path':'a','view_range':[5,2]}", "no range"},
        {"read", "'{\\u0022path\\u0022:\\u0022a\\u0022,\\u0022path\\u0022:\\u0022b\\u0022}'",
         "one name twice"},
        {"read", "{'path':'a','offset':'3, 9'}", "whole number"},
        {"grep", "{'pattern':'a','-v':true}", "no argument `-v`"},
        {"grep", "{'pattern':'a','type':'cobol'}", "Use `glob`"},
        {"fetch", "{'url':'http://a','method':'POST'}", "no argument `method`"},
        {"delegate", "{'task':'t','subagent_type':'Explore'}", "no argument `subagent_type`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_reading(cases[i][0], cases[i][1], cases[i][2]);
}
