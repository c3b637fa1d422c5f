#include "hard_history.h"

#include <string.h>

#include "message/message.h"
#include "pool.h"
#include "seeded.h"

#define PNG "iVBORw0KGgoAAAANSUhEUg=="

static const char *const call_ids[] = {
    "c1", "c2", "c3", "", "call|with:odd chars", "an-id-that-is-longer-than-any-api-will-take"};

static json_t *hard_content(void)
{
    static const char *const blocks[] = {
        "{'type':'text','text':' \\n\\u00a0'}",
        "{'type':'text','text':''}",
        "{'type':'image','mimeType':'image/jpeg','data':'" PNG "'}",
        "{'type':'image','mimeType':'image/png','data':'?'}",
        "{'type':'audio','mimeType':'audio/wav','data':''}",
        "{'type':'resource_link','uri':'','name':''}",
        "{'type':'resource','resource':{'uri':'u','text':''}}",
        "{'type':'resource','resource':{'uri':'u','mimeType':'image/png','blob':'" PNG "'}}"};
    json_t *content = json_array();
    for (size_t count = seeded_below(3); count; count--) {
        AUTO_BUF struct buf text = {0};
        seeded_append_text(&text, 4);
        json_array_append_new(content, seeded_one_in(2) ? json_ref(pooled_json("%s", SEEDED_PICK(blocks)))
                                                        : content_text_block(json_text_of(&text)));
    }
    return content;
}

static json_t *hard_call(void)
{
    static const char *const names[] = {"read", "", "mcp.server/tool é",
                                        "a-name-that-goes-on-for-longer-than-the-sixty-four-bytes-that-fit-"};
    static const char *const arguments[] = {
        "{\"a\":1}", " {}", "", "[]", "{\"command\":\"ls", "{\"a\":\"\\ud83d\"}", "{\"a\":\"\\u0000\"}"};
    if (seeded_one_in(8))
        return json_pack("{s:{s:s}}", "display", "title", "Looked");
    const char *id = SEEDED_PICK(call_ids), *name = SEEDED_PICK(names);
    return json_pack("{s:s,s:s,s:s,s:{}}", "id", id, "name", name, "arguments", SEEDED_PICK(arguments),
                     "providerData");
}

static void fill_reply(json_t *message)
{
    static const char *const stops[] = {"end_turn", "tool_use", "cancelled", "interrupted", "error"};
    json_t *calls = json_array();
    for (size_t count = seeded_below(3); count; count--)
        json_array_append_new(calls, hard_call());
    json_put(message, "toolCalls", calls);
    json_put(message, "stopReason", json_string(SEEDED_PICK(stops)));
    json_put(message, "model", json_string(seeded_one_in(2) ? HARD_MODEL : "another/model"));
    json_put(message, "reasoning", json_string("hm"));
    json_put(
        message, "providerData",
        json_ref(pooled_json(
            "{'blocks':[{'type':'thinking','thinking':'hm','signature':'s'},{'type':'text','bytes':%zu}]}",
            seeded_below(4))));
    json_put(message, "usage", json_pack("{s:i}", "inputTokens", (int)seeded_below(100)));
}

json_t *hard_message(bool is_summary)
{
    static const enum role roles[] = {ROLE_USER, ROLE_USER, ROLE_ASSISTANT, ROLE_ASSISTANT,
                                      ROLE_TOOL, ROLE_TOOL, ROLE_TOOL,      ROLE_SYSTEM};
    enum role role = is_summary ? ROLE_SUMMARY : SEEDED_PICK(roles);
    json_t *message = message_new(role, NULL);
    json_put(message, "content", hard_content());
    if (!is_summary && seeded_one_in(6))
        json_put(message, "audience", json_pack("[s]", seeded_one_in(2) ? "user" : "assistant"));
    if (role == ROLE_ASSISTANT)
        fill_reply(message);
    if (role == ROLE_TOOL) {
        json_put(message, "toolCallId", json_string(SEEDED_PICK(call_ids)));
        json_put(message, "isError", json_boolean(seeded_one_in(3)));
    }
    return message;
}
