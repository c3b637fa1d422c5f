/* What a provider's error means. Few say so in a code, so this also reads their words. */
#pragma once
#include "provider/provider.h"

struct verdict {
    struct model_failure failure; /* `error.kind` is 0 while nothing has failed */
    bool may_retry;
};

/* `body` is a response's body, or an error event of a stream, for which `status` is 0. */
struct verdict failure_judge(int status, const char *body, size_t length);
struct verdict failure_new(enum model_fault fault, bool may_retry, const char *text);
