#include "provider/failure.h"

#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"

enum { LONGEST_QUOTED = 480, LONGEST_FIELD = 4096 };

/* Each list holds phrases between bars. */
static const char OVERFLOW_WORDS[] =
    "prompt is too long|prompt too long|request_too_large|exceed context limit|context_length_exceeded|"
    "exceeds the context window|maximum context length|exceeds the available context "
    "size|exceed_context_size|"
    "greater than the context length|maximum prompt length|reduce the length of the messages|input is too "
    "long|"
    "context window exceed|context size has been exceeded";
static const char RATE_WORDS[] = "rate limit|rate_limit|too many requests|resource_exhausted";
static const char PASSING_WORDS[] = "overload|api_error|server_error|timeout_error|unavailable";
static const char QUOTA_WORDS[] = "insufficient_quota|billing|credit balance";
static const char KEY_WORDS[] = "api key not valid|valid api key|invalid_api_key|authentication_error";
static const char REASONING_WORDS[] =
    "signature|encrypted|bound to a different conversation|`thinking`|thinking block|"
    "'reasoning'|reasoning_content|reasoning_details";

static bool mentions(const char *words, const char *phrases)
{
    while (*phrases) {
        size_t length = strcspn(phrases, "|");
        AUTO_FREE char *phrase = xmemdup(phrases, length);
        if (strcasestr(words, phrase))
            return true;
        phrases += length + (phrases[length] == '|');
    }
    return false;
}

/* Servers wrap an error in an array, in `error`, in both or in neither. */
static const json_t *unwrap(const json_t *body)
{
    if (json_is_array(body))
        body = json_array_get(body, 0);
    if (json_get(body, "response"))
        body = json_get(body, "response");
    return json_get(body, "error") ? json_get(body, "error") : body;
}

static void add_words(struct buf *words, const char *text, size_t length)
{
    if (!length)
        return;
    AUTO_BUF struct buf clean = {0};
    buf_add(&clean, text, length);
    secret_redact(&clean); /* before any cut, which could leave most of a key */
    if (words->length)
        buf_putc(words, ' ');
    utf8_append_line(words, clean.data, clean.length, LONGEST_FIELD);
}

static void add_field(struct buf *words, const json_t *string)
{
    add_words(words, json_string_value(string), json_string_length(string));
}

static enum model_fault fault_of(int status, const char *words)
{
    bool limited = mentions(words, RATE_WORDS);
    bool refused = !status || status == 400 || status == 422;
    if (status == 413 ||
        (!limited && (mentions(words, OVERFLOW_WORDS) ||
                      (mentions(words, "input token count") && mentions(words, "exceeds the maximum")))))
        return MODEL_CONTEXT_OVERFLOW;
    /* Gemini's passing rate limits speak of billing too. */
    if (status == 402 || (mentions(words, QUOTA_WORDS) && !mentions(words, "rate_limit|resource_exhausted")))
        return MODEL_FAILED;
    if (refused && mentions(words, REASONING_WORDS))
        return MODEL_REFUSED_REASONING;
    /* OpenRouter says 404, and llama.cpp 500, when the model cannot see. */
    if ((refused && mentions(words, "image")) ||
        ((status == 404 || status == 500) && mentions(words, "image input")))
        return MODEL_REFUSED_IMAGE;
    if (status == 429 || status >= 500 || (!status && (limited || mentions(words, PASSING_WORDS))))
        return MODEL_OVERLOADED;
    return refused && (status || mentions(words, "invalid_request")) ? MODEL_REFUSED_REQUEST : MODEL_FAILED;
}

struct model_failure failure_new(enum model_fault fault, bool may_retry, const char *text)
{
    struct model_failure failure = {.fault = fault, .may_retry = may_retry};
    error_set(&failure.error, ERR_PROVIDER, "%s", text);
    return failure;
}

static const char *advice_for(int status)
{
    if (status == 401)
        return "The key was refused. Run `stet setup` or set STET_API_KEY. ";
    if (status == 404 || (status >= 300 && status < 400))
        return "Check the model's name and the base URL. ";
    return "";
}

struct model_failure failure_classify(int status, const char *body, size_t length)
{
    json_auto_t *parsed = json_parse(body, length, NULL);
    const json_t *error = unwrap(parsed);
    AUTO_BUF struct buf words = {0};
    add_field(&words, json_is_string(error) ? error : json_get(error, "message"));
    add_field(&words, json_get(json_get(error, "metadata"), "raw")); /* from behind OpenRouter */
    if (!words.length)
        add_words(&words, body, length);
    AUTO_BUF struct buf quoted = {0};
    utf8_append_line(&quoted, buf_text(&words), words.length, LONGEST_QUOTED);
    add_field(&words, json_get(error, "type"));
    add_field(&words, json_get(error, "code"));
    add_field(&words, json_get(error, "status"));

    int64_t code = json_get_int(error, "code", 0);
    if (!status && code >= 400 && code < 600)
        status = (int)code;
    AUTO_FREE char *said = status ? xasprintf("answered %d", status) : xstrdup("failed");
    if (status < 429 && mentions(buf_text(&words), KEY_WORDS))
        status = 401;
    AUTO_FREE char *text = xasprintf("%sThe provider %s%s%s", advice_for(status), said,
                                     quoted.length ? ": " : ".", buf_text(&quoted));
    enum model_fault fault = status == 401 ? MODEL_FAILED : fault_of(status, buf_text(&words));
    struct model_failure failure =
        failure_new(fault, fault == MODEL_OVERLOADED || status == 408 || status == 409, text);
    if (status == 401)
        failure.error.kind = ERR_AUTH_REQUIRED;
    return failure;
}
