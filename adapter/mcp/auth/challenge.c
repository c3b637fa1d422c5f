#include "mcp/auth/challenge.h"

#include <string.h>
#include <strings.h>

#include "base/utf8.h"

/* Reads a quoted string or a bare value. The caller frees it. */
static char *read_value(const char **at)
{
    struct buf value = {0};
    if (**at != '"') {
        buf_add(&value, *at, strcspn(*at, ", \t"));
        *at += value.length;
        return buf_take(&value);
    }
    for (++*at; **at && **at != '"'; ++*at) {
        *at += **at == '\\' && (*at)[1];
        buf_putc(&value, **at);
    }
    *at += **at == '"';
    return buf_take(&value);
}

struct mcp_challenge mcp_challenge_parse(const char *header)
{
    struct mcp_challenge challenge = {0};
    bool is_bearer = false;
    for (const char *at = header ? header : ""; *(at += strspn(at, ", \t"));) {
        AUTO_FREE char *word = xmemdup(at, strcspn(at, "=, \t"));
        at += strlen(word);
        at += strspn(at, " \t");
        if (*at != '=') { /* a word without a value begins the next challenge */
            is_bearer = strcasecmp(word, "Bearer") == 0;
            continue;
        }
        at += 1 + strspn(at + 1, " \t");
        AUTO_FREE char *value = read_value(&at);
        if (!is_bearer || !*value || !utf8_is_valid(value, strlen(value)))
            continue;
        if (strcasecmp(word, "resource_metadata") == 0)
            str_assign(&challenge.metadata_url, value);
        else if (strcasecmp(word, "scope") == 0)
            str_assign(&challenge.scope, value);
        else if (strcasecmp(word, "error") == 0)
            challenge.lacks_scope = str_equal(value, "insufficient_scope");
    }
    return challenge;
}

void mcp_challenge_free(struct mcp_challenge *challenge)
{
    free(challenge->metadata_url);
    free(challenge->scope);
}

bool mcp_challenge_add_scopes(struct buf *list, const char *scopes)
{
    const size_t before = list->length;
    for (const char *at = scopes ? scopes : ""; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        const int length = (int)strcspn(at, " ");
        AUTO_FREE char *known = xasprintf(" %s ", buf_text(list)), *sought = xasprintf(" %.*s ", length, at);
        if (!strstr(known, sought))
            buf_printf(list, "%s%.*s", list->length ? " " : "", length, at);
    }
    return list->length != before;
}
