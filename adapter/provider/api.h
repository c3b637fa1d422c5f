/* One model API: how a request is written and how its stream is read. Neither does any I/O. */
#pragma once
#include "base/rope.h"
#include "base/sse.h"
#include "provider/facts.h"
#include "provider/provider.h"
#include "provider/reply.h"

/* The servers that depart from the standard API. */
enum api_dialect {
    DIALECT_PLAIN,
    DIALECT_OPENAI,
    DIALECT_OPENROUTER,
    DIALECT_DEEPSEEK,
    DIALECT_GEMINI,
    DIALECT_OLLAMA,
    DIALECT_LLAMA_CPP,
    DIALECT_LM_STUDIO,
    DIALECT_MISTRAL,
    DIALECT_MOONSHOT,
    DIALECT_AZURE,
    DIALECT_BEDROCK,
};

struct api_request {
    const struct model_request *asked;
    const char *model;  /* as the provider names it */
    const char *effort; /* one that the model takes, or NULL */
    enum api_dialect dialect;
    const struct facts *facts;
    const json_t *provider_body, *model_body; /* the `body` settings, or NULL */
};

struct api {
    const char *path;       /* after the base URL */
    const char *key_header; /* the header that carries the key; NULL for a Bearer */
    const char *header;     /* sent with every request, or NULL */
    /* A body is its head, which opens the list of messages, then those, then "]}". The same request gives the
     * same bytes. Messages are written from index `first` on; request_body.c lists what that may depend on.
     */
    void (*encode_head)(struct buf *body, const struct api_request *request);
    void (*encode_messages)(struct rope *body, const struct api_request *request, size_t first);
    void (*decode)(struct reply *reply, const struct sse_event *event);
    void (*finish)(struct reply *reply); /* at the end of the stream; may be NULL */
};

extern const struct api chat_api, anthropic_api, responses_api;

void chat_encode_head(struct buf *body, const struct api_request *request);
void chat_encode_messages(struct rope *body, const struct api_request *request, size_t first);
void anthropic_encode_head(struct buf *body, const struct api_request *request);
void anthropic_encode_messages(struct rope *body, const struct api_request *request, size_t first);
void responses_encode_head(struct buf *body, const struct api_request *request);
void responses_encode_messages(struct rope *body, const struct api_request *request, size_t first);
