/* What a provider's error means. Few say so in a code, so this also reads their words. */
#pragma once
#include "provider/provider.h"

/* `body` is a response's body, or an error event of a stream, for which `status` is 0. */
struct model_failure failure_classify(int status, const char *body, size_t length);
struct model_failure failure_new(enum model_fault fault, bool may_retry, const char *text);
/* Whether `text` holds, in any case, one of the phrases between the bars of `phrases`. */
bool failure_mentions(const char *text, const char *phrases);
