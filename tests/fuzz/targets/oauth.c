/* A sign-in: {challenge, server, answers: [{status, location, body}], token, visit}. Whatever a server and
 * its issuer say, stet asks only at addresses that it may trust, and takes only a token that fits a header.
 */
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "fence.h"
#include "fuzz.h"
#include "mcp/auth/address.h"
#include "mcp/auth/callback.h"
#include "mcp/auth/challenge.h"
#include "mcp/auth/discovery.h"
#include "mcp/auth/form.h"
#include "mcp/auth/grant.h"

enum { MOST_REQUESTS = 12 };

static const char *text_or_empty(const json_t *object, const char *key)
{
    return json_get_string(object, key) ? json_get_string(object, key) : "";
}

static void require_settled_scopes(const struct mcp_challenge *challenge)
{
    AUTO_BUF struct buf scopes = {0};
    mcp_challenge_add_scopes(&scopes, challenge->scope);
    require(!mcp_challenge_add_scopes(&scopes, challenge->scope));
}

static void require_trusted(const char *text, const struct url *server)
{
    struct error err;
    CLEANUP(url_free) struct url url = {0};
    require_or_show(url_parse(&url, text, NULL, &err), text);
    require_or_show(!strpbrk(text, " \r\n#"), text);
    require_or_show(url_host_is_loopback(url.host) ? url_host_is_loopback(server->host)
                                                   : str_starts(url.text, "https://"),
                    text);
}

struct seeker {
    struct url server;
    bool has_ended;
};

static void on_discovered(void *ctx, const struct mcp_issuer *issuer, const struct error *err)
{
    struct seeker *seeker = ctx;
    require(!seeker->has_ended);
    seeker->has_ended = true;
    if (!issuer) {
        require_sound_error(err);
        return;
    }
    require(issuer->name && mcp_address_covers(issuer->resource, &seeker->server));
    require_trusted(issuer->authorization.text, &seeker->server);
    require_trusted(issuer->token.text, &seeker->server);
    if (issuer->registration.text)
        require_trusted(issuer->registration.text, &seeker->server);
}

static void discover(const json_t *said, const char *metadata_url)
{
    struct error err;
    struct seeker seeker = {0};
    const char *server = text_or_empty(said, "server");
    struct mcp_discovery *discovery =
        mcp_discovery_start(NULL, server, metadata_url, on_discovered, &seeker, &err);
    if (!discovery) {
        require_sound_error(&err);
        return;
    }
    require(url_parse(&seeker.server, server, NULL, &err));
    for (size_t i = 0; !seeker.has_ended; i++) {
        const json_t *answer = json_array_get(json_get(said, "answers"), i), *body = json_get(answer, "body");
        require(i < MOST_REQUESTS);
        require_trusted(fence_requested_url(), &seeker.server);
        AUTO_FREE char *text = json_is_object(body) ? json_encode(body) : xstrdup(json_c_string(body));
        fence_answer((int)(json_get_int(answer, "status", 404) % 1000), json_get_string(answer, "location"),
                     text ? text : "");
    }
    mcp_discovery_free(discovery);
    url_free(&seeker.server);
}

static void take_token(const json_t *answer)
{
    struct error err;
    json_auto_t *grant = json_object();
    if (!mcp_grant_take_answer(grant, &(struct mcp_fetch_result){.status = 200, .body = answer}, &err)) {
        require_sound_error(&err);
        require(!json_object_size(grant));
        return;
    }
    require(mcp_grant_token(grant) && !strpbrk(mcp_grant_token(grant), " \r\n"));
    require_round_trip(grant);
}

static bool on_visit(void *ctx, const char *query)
{
    (void)ctx;
    AUTO_FREE char *code = mcp_form_get(query, "code");
    AUTO_BUF struct buf form = {0};
    mcp_form_add(&form, "state", query);
    mcp_form_add(&form, "code", code);
    AUTO_FREE char *state = mcp_form_get(buf_text(&form), "state"),
                   *again = mcp_form_get(buf_text(&form), "code");
    require(!*query || str_equal(state, query));
    require(code && *code ? str_equal(again, code) : !again);
    return code != NULL;
}

/* As a browser does, at the port that this process has just opened on loopback. */
static void visit(struct span request)
{
    struct error err;
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL);
    struct mcp_callback *callback = mcp_callback_open(loop, 0, on_visit, NULL, &err);
    require_or_show(callback, err.text);
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)mcp_callback_port(callback)),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    CLEANUP(fd_close) int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    /* Closing then resets the connection, or its port would stay taken for a minute. */
    require(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)) == 0);
    require(file_write_all(fd, request.start, request.length));
    for (size_t passes = 2 + request.length / 1024; passes; passes--)
        ev_run(loop, EVRUN_NOWAIT);
    mcp_callback_close(callback, "Done.");
    char head[sizeof "HTTP/1.1 "] = "";
    require(read(fd, head, sizeof head - 1) <= 0 || str_equal(head, "HTTP/1.1 "));
    ev_loop_destroy(loop);
}

static void run(struct span input)
{
    json_auto_t *said = json_parse(input.start, input.length, NULL);
    CLEANUP(mcp_challenge_free)
    struct mcp_challenge challenge =
        mcp_challenge_parse(said ? json_get_string(said, "challenge") : input.start);
    fence_hold_requests();
    require_settled_scopes(&challenge);
    discover(said, challenge.metadata_url);
    take_token(json_get(said, "token"));
    if (json_string_length(json_get(said, "visit")))
        visit(bytes_of(json_get(said, "visit")));
}

FUZZ_TARGET(oauth, .run = run, .quick_runs = 300)
