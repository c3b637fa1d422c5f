/* The ids that other agents have for a session. */
#include <criterion/criterion.h>

#include "pool.h"
#include "store/natives.h"

TestSuite(natives, .fini = pool_drain, .timeout = 60);

Test(natives, the_settings_of_format_1_name_an_imported_and_a_wrapped_session)
{
    static const char *const cases[][2] = {
        {"{}", "[]"},
        {"{'source':{'id':'i'}}", "[{'nativeId':'i','agent':'codex'}]"},
        {"{'inner':{'sessionId':'w'}}", "[]"},
        {"{'inner':{'sessionId':'w','agent':'x','revision':'4'}}", "[{'nativeId':'w','agent':'x'}]"},
        {"{'source':{'id':'i'},'inner':{'sessionId':'w','agent':'x','revision':4}}",
         "[{'nativeId':'i','agent':'codex'},{'nativeId':'w','agent':'x','revision':4}]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct session_info info = {.agent = "codex", .settings = pooled_json("%s", cases[i][0])};
        expect_json(pooled(natives_in_settings(&info)), cases[i][1]);
    }
}
