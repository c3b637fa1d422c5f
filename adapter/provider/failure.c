#include "provider/failure.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/secret.h"
#include "base/utf8.h"
#include "provider/optional.h"

enum { LONGEST_QUOTED = 420, LONGEST_FIELD = 4096 };

/* Wordings that are missing here cost one more request: see agent/recovery.c. */
static const char OVERFLOW_WORDS[] =
    "prompt is too long|exceed context limit|"             /* Anthropic */
    "context_length_exceeded|exceeds the context window|"  /* OpenAI */
    "maximum context length|maximum allowed input length|" /* OpenRouter, Mistral, vLLM */
    "available context size|exceed_context_size|context size has been exceeded|" /* llama.cpp */
    "than the context length|"                                                   /* LM Studio */
    "prompt too long|exceeds the context length|"                                /* Ollama */
    "model_max_prompt_tokens_exceeded|prompt token count of|"                    /* Copilot */
    "than the model's context length|`inputs` tokens + `max_new_tokens`|"        /* Together */
    "range of input length|"                                                     /* DashScope */
    "prompt exceeds max length|"                                                 /* z.ai */
    "exceeded model token limit|"                                                /* Moonshot */
    "maximum prompt length|"                                                     /* xAI */
    "reduce the length of the messages|"                                         /* Groq, Cerebras */
    "input is too long|"                                                         /* Bedrock */
    "context window exceed|ContextWindowExceeded|context length exceeded";       /* MiniMax, LiteLLM */
static const char BYTES_WORDS[] =
    "request_too_large|entity too large|payload too large|body exceeds|payload size exceeds";
static const char FILTER_WORDS[] =
    "content_filter|content filter|content management policy|content_policy|content policy|" /* Azure, LiteLLM
                                                                                              */
    "invalid_prompt|usage polic|"                                                            /* OpenAI */
    "data_inspection_failed|inappropriate content|"                                          /* DashScope */
    "content exists risk|"                                                                   /* DeepSeek */
    "sensitive content|"                                                                     /* z.ai */
    "considered high risk|"                                                                  /* Moonshot */
    "was flagged|prohibited_content"; /* OpenRouter, Gemini */
/* Groq checks calls against their schemas itself. Ollama fails on one that it cannot parse. */
static const char BAD_REPLY_WORDS[] = "tool_use_failed|output_parse_failed|error parsing tool call";
static const char RATE_WORDS[] = "rate limit|rate_limit|too many requests|resource_exhausted";
static const char PASSING_WORDS[] = "overload|api_error|server_error|timeout_error|unavailable";
static const char QUOTA_WORDS[] = "insufficient_quota|billing|credit balance";
static const char KEY_WORDS[] = "api key not valid|valid api key|invalid_api_key|authentication_error";
static const char REASONING_WORDS[] =
    "signature|encrypted|bound to a different conversation|`thinking`|thinking block|"
    "'reasoning'|reasoning_content|reasoning_details";

bool failure_mentions(const char *text, const char *phrases)
{
    while (*phrases) {
        size_t length = strcspn(phrases, "|");
        AUTO_FREE char *phrase = xmemdup(phrases, length);
        if (strcasestr(text, phrase))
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
    bool limited = failure_mentions(words, RATE_WORDS);
    /* llama.cpp answers 500 when the chat template refuses a conversation. */
    bool is_template = status == 500 && failure_mentions(words, "raise_exception|jinja|roles must alternate");
    bool refused = !status || status == 400 || status == 422 || is_template;
    if (failure_mentions(words, BAD_REPLY_WORDS))
        return MODEL_BAD_REPLY;
    if (!limited &&
        (failure_mentions(words, OVERFLOW_WORDS) ||
         (failure_mentions(words, "input token count") && failure_mentions(words, "exceeds the maximum"))))
        return MODEL_CONTEXT_OVERFLOW;
    if (status == 413 || (!limited && failure_mentions(words, BYTES_WORDS)))
        return MODEL_TOO_MANY_BYTES;
    if ((refused || status == 403 || status == 451) && failure_mentions(words, FILTER_WORDS))
        return MODEL_REFUSED_CONTENT;
    /* Gemini's passing rate limits speak of billing too. */
    if (status == 402 ||
        (failure_mentions(words, QUOTA_WORDS) && !failure_mentions(words, "rate_limit|resource_exhausted")))
        return MODEL_FAILED;
    if (refused && failure_mentions(words, REASONING_WORDS))
        return MODEL_REFUSED_REASONING;
    /* OpenRouter says 404, and llama.cpp 500, when the model cannot see. */
    if ((refused && failure_mentions(words, "image")) ||
        ((status == 404 || status == 500) && failure_mentions(words, "image input")))
        return MODEL_REFUSED_IMAGE;
    if (status == 429 || (status >= 500 && !is_template) ||
        (!status && (limited || failure_mentions(words, PASSING_WORDS))))
        return MODEL_OVERLOADED;
    return refused && (status || failure_mentions(words, "invalid_request")) ? MODEL_REFUSED_REQUEST
                                                                             : MODEL_FAILED;
}

struct model_failure failure_new(enum model_fault fault, bool may_retry, const char *text)
{
    struct model_failure failure = {.fault = fault, .may_retry = may_retry};
    error_set(&failure.error, ERR_PROVIDER, "%s", text);
    return failure;
}

/* "20s", "1m3.5s", "250ms" or "20 seconds", in seconds. 0 for anything else. */
static double duration_in(const char *text)
{
    double seconds = 0;
    while (text && isdigit((unsigned char)*text)) {
        char *unit;
        double number = strtod(text, &unit);
        unit += *unit == ' ';
        seconds += number * (str_starts(unit, "ms") || str_starts(unit, "milli") ? 0.001
                             : *unit == 's'                                      ? 1
                             : *unit == 'm'                                      ? 60
                             : *unit == 'h'                                      ? 3600
                                                                                 : 0);
        text = unit + strspn(unit, "hms");
    }
    return isfinite(seconds) ? seconds : 0;
}

/* Gemini states the wait in a detail. OpenAI, Groq and Azure put it in their sentence. */
static double wait_asked_for(const json_t *error, const char *words)
{
    static const char *const leads[] = {"try again in ", "retry in ", "retry after ", "try again after "};
    json_each(json_get(error, "details"), i, detail)
        if (json_get_string(detail, "retryDelay"))
            return duration_in(json_get_string(detail, "retryDelay"));
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *lead = strcasestr(words, leads[i]);
        if (lead)
            return duration_in(lead + strlen(leads[i]));
    }
    return 0;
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
    if (json_get_string(error, "param"))
        buf_printf(&words, " param=%.100s;", json_get_string(error, "param"));

    int64_t code = json_get_int(error, "code", 0);
    if (!status && code >= 400 && code < 600)
        status = (int)code;
    AUTO_FREE char *said = status ? xasprintf("answered %d", status) : xstrdup("failed");
    if (status < 429 && failure_mentions(buf_text(&words), KEY_WORDS))
        status = 401;
    if (status == 400 && failure_mentions(buf_text(&words), "model_not_found")) /* OpenAI's Responses */
        status = 404;
    AUTO_FREE char *text = xasprintf("%sThe provider %s%s%s", advice_for(status), said,
                                     quoted.length ? ": " : ".", buf_text(&quoted));
    enum model_fault fault = status == 401 ? MODEL_FAILED : fault_of(status, buf_text(&words));
    struct model_failure failure =
        failure_new(fault, fault == MODEL_OVERLOADED || status == 408 || status == 409, text);
    if (status == 401)
        failure.error.kind = ERR_AUTH_REQUIRED;
    if (failure.may_retry)
        failure.retry_after = wait_asked_for(error, buf_text(&words));
    if (fault == MODEL_REFUSED_REQUEST || fault == MODEL_REFUSED_REASONING)
        failure.named_fields = optional_named_in(buf_text(&words));
    return failure;
}
