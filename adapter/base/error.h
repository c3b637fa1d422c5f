/* The one error type. A function that takes a `struct error *` fills it exactly when it fails. */
#pragma once
#include "base/str.h"

enum error_kind {
    ERR_INVALID = 1,     /* bad parameters, arguments or input */
    ERR_INVALID_MESSAGE, /* `number` is the message's index and `name` its field */
    ERR_INVALID_REQUEST,
    ERR_PARSE,     /* not JSON; `number` is the line */
    ERR_TOO_LARGE, /* `number` is the limit */
    ERR_NO_METHOD,
    ERR_NOT_FOUND, /* `name` is the session's id, when it is a session that is missing */
    ERR_AUTH_REQUIRED,
    ERR_CANCELLED,
    ERR_CONFLICT,     /* `number` is the current revision */
    ERR_SESSION_BUSY, /* `number` is the pid that holds the turn lock */
    ERR_STORE_BUSY,   /* nothing changed, and the same call may work in a moment */
    ERR_STORAGE,
    ERR_PROVIDER,
    ERR_AGENT,
    ERR_SYSTEM, /* a system call failed; `number` is errno */
};

struct error {
    enum error_kind kind;
    int64_t number;
    char name[128];
    char text[768]; /* one line that a user can act on: valid UTF-8, without keys */
};

void error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_set_name(struct error *err, const char *name);

/* `return fail(err, KIND, format, ...)` fills `err` and is false. Macros, so that the compiler and
 * the analyser see that value. An argument may be `err->text` itself. */
#define fail(...) (error_set(__VA_ARGS__), error_false())
/* The same for ERR_SYSTEM, with ": " and the text of errno added. */
#define fail_errno(...) (error_set_errno(__VA_ARGS__), error_false())

static inline bool error_false(void)
{
    return false;
}
