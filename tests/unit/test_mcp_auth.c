/* The parts of a sign-in that need no server. tests/interop/mcp-sign-in.test.mjs has the flow. */
#include <criterion/criterion.h>

#include "base/curl_loader.h"
#include "mcp/auth/address.h"
#include "mcp/auth/challenge.h"
#include "mcp/auth/form.h"
#include "mcp/auth/grant.h"
#include "pool.h"
#include "seeded.h"

static void load_libcurl(void)
{
    struct error err;
    cr_assert(libcurl_load(&err), "%s", err.text);
}

TestSuite(mcp_auth, .init = load_libcurl, .fini = pool_drain);

static const char *challenge_in(const char *header)
{
    CLEANUP(mcp_challenge_free) struct mcp_challenge c = mcp_challenge_parse(header);
    return pooled_text("%s|%s|%d", c.metadata_url ? c.metadata_url : "", c.scope ? c.scope : "",
                       c.lacks_scope);
}

Test(mcp_auth, only_the_bearer_challenge_counts_however_it_is_written)
{
    expect_text(challenge_in(NULL), "||0");
    expect_text(challenge_in("bearer Resource_Metadata=https://a/b,scope=c"), "https://a/b|c|0");
    expect_text(challenge_in("Bearer error = \"insufficient_scope\" , scope=\"a b\""), "|a b|1");
    expect_text(challenge_in("Negotiate YQ==, Bearer scope=\"a\", DPoP scope=\"b\""), "|a|0");
    expect_text(challenge_in("Bearer realm=\"\\\", scope=\\\"a\", scope=\"b"), "|b|0");
}

Test(mcp_auth, a_scope_is_added_once_and_is_not_taken_for_a_longer_one)
{
    AUTO_BUF struct buf list = {0};
    cr_expect(mcp_challenge_add_scopes(&list, " files:read  files:read "));
    cr_expect(mcp_challenge_add_scopes(&list, "files read"));
    cr_expect_not(mcp_challenge_add_scopes(&list, "read files:read"));
    expect_text(buf_text(&list), "files:read files read");
}

Test(mcp_auth, any_text_comes_back_from_a_form_and_adds_no_field)
{
    for (uint64_t round = 0; round < 200; round++) {
        seeded_start(round);
        AUTO_BUF struct buf value = {0}, form = {0};
        buf_puts(&value, "+ &state=%41#");
        seeded_append_text(&value, 8);
        mcp_form_add(&form, "code", value.data);
        mcp_form_add(&form, "state", "ours");
        AUTO_FREE char *code = mcp_form_get(form.data, "code"), *state = mcp_form_get(form.data, "state");
        cr_assert(str_equal(code, value.data) && str_equal(state, "ours"), "round %d", (int)round);
    }
    AUTO_FREE char *cut = mcp_form_get("iss=https://a%00b", "iss");
    expect_text(cut, "");
}

static struct url parsed(const char *text)
{
    struct url url;
    struct error err;
    cr_assert(url_parse(&url, text, NULL, &err), "%s", err.text);
    return url;
}

static bool may_name(const char *server_url, const char *named)
{
    CLEANUP(url_free) struct url server = parsed(server_url), url = {0};
    struct error err;
    return mcp_address_parse(&url, named, NULL, &server, &err);
}

Test(mcp_auth, a_hosted_server_may_name_only_https_elsewhere)
{
    static const char *const refused[] = {
        "http://issuer.example/",   "https://localhost/",   "http://127.0.0.1:1/",
        "https://[::1]:1/",         "https://a.localhost/", "https://0.0.0.0/",
        "https://u@issuer.example", "javascript:void(0)",   "/relative"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_expect_not(may_name("https://mcp.example/", refused[i]), "%s", refused[i]);
    cr_expect(may_name("https://mcp.example/", "HTTPS://issuer.example"));
    cr_expect(may_name("http://localhost:1/", "http://127.0.0.1:2/"));
    cr_expect_not(may_name("http://localhost:1/", "http://127.0.0.1.example/"));
}

Test(mcp_auth, a_resource_covers_a_server_only_at_its_origin_and_by_whole_segments)
{
    CLEANUP(url_free) struct url server = parsed("https://mcp.example/v1/mcp?key=1");
    static const char *const covering[] = {"https://mcp.example", "https://MCP.example:443/v1/",
                                           "https://mcp.example/v1/mcp"};
    static const char *const others[] = {"https://mcp.example/v",     "https://mcp.example/v1/mcp/more",
                                         "https://mcp.example:8443/", "http://mcp.example/",
                                         "https://example/",          "x"};
    for (size_t i = 0; i < COUNT_OF(covering); i++)
        cr_expect(mcp_address_covers(covering[i], &server), "%s", covering[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_not(mcp_address_covers(others[i], &server), "%s", others[i]);
}

static bool take_answer(json_t *grant, const char *answer)
{
    struct error err;
    return mcp_grant_take_answer(grant, &(struct mcp_fetch_result){200, .body = pooled_json("%s", answer)},
                                 &err);
}

Test(mcp_auth, a_refresh_keeps_what_its_answer_leaves_out_but_the_expiry)
{
    json_t *grant = pooled_json("{'accessToken':'a','refreshToken':'r','scope':'s','expiresAt':1}");
    cr_expect(mcp_grant_is_due(grant));
    cr_assert(take_answer(grant, "{'access_token':'b','refresh_token':'','scope':null}"));
    expect_json(grant, "{'accessToken':'b','refreshToken':'r','scope':'s'}");
    cr_assert(take_answer(grant, "{'access_token':'c','expires_in':1e300}"));
    cr_expect_not(mcp_grant_is_due(grant));
}

Test(mcp_auth, an_answer_without_a_usable_bearer_token_changes_nothing)
{
    static const char *const answers[] = {"{}", "{'error':'bad_code'}", "{'access_token':'a\\r\\nX: y'}",
                                          "{'access_token':'a','token_type':'DPoP'}"};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        json_t *grant = pooled_json("{'accessToken':'old'}");
        cr_expect_not(take_answer(grant, answers[i]), "%s", answers[i]);
        expect_json(grant, "{'accessToken':'old'}");
    }
}
