#include "workspace/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/library.h"

/* clang-format off */
#define PCRE2_FUNCTIONS(X) \
    X(pcre2_, compile_8) X(pcre2_, jit_compile_8) X(pcre2_, code_free_8) X(pcre2_, get_error_message_8) \
    X(pcre2_, match_8) X(pcre2_, match_data_create_8) X(pcre2_, match_data_free_8) \
    X(pcre2_, get_ovector_pointer_8)
/* clang-format on */
#define SYMBOL(prefix, name) LIBRARY_SYMBOL(prefix##name, pcre2.name)

static struct {
    PCRE2_FUNCTIONS(LIBRARY_POINTER)
} pcre2;
static const struct library_symbol symbols[] = {PCRE2_FUNCTIONS(SYMBOL){0}};
static struct library library = {
    "PCRE2", "libpcre2-8-0", {"libpcre2-8.so.0", "libpcre2-8.0.dylib"}, .symbols = symbols};

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
};

struct regex *regex_compile(const char *pattern, struct error *err)
{
    if (!library_load(&library, err))
        return NULL;
    int problem;
    size_t offset;
    pcre2_code *code =
        pcre2.compile_8((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                        PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, &problem, &offset, NULL);
    if (!code) {
        char reason[256];
        pcre2.get_error_message_8(problem, (PCRE2_UCHAR *)reason, sizeof reason);
        error_set(err, ERR_INVALID, "The regex is not valid at byte %zu: %s.", offset, reason);
        return NULL;
    }
    pcre2.jit_compile_8(code, PCRE2_JIT_COMPLETE); /* where it fails, matching is only slower */
    struct regex *regex = xmalloc(sizeof *regex);
    *regex = (struct regex){code, pcre2.match_data_create_8(1, NULL)};
    return regex;
}

ptrdiff_t regex_find(struct regex *regex, const char *text, size_t length)
{
    if (pcre2.match_8(regex->code, (PCRE2_SPTR)text, length, 0, 0, regex->match, NULL) < 0)
        return -1;
    return (ptrdiff_t)*pcre2.get_ovector_pointer_8(regex->match);
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2.match_data_free_8(regex->match);
    pcre2.code_free_8(regex->code);
    free(regex);
}
