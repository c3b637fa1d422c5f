/* What the permissions make of a call. Commands go to the fake terminal, so none is run. */
#pragma once

/* fake_open, in `ask` mode. */
void verdicts_open(void);
/* "free", "asks", "asks each time" or "denied". */
const char *verdict_of(const char *tool, const char *subject);
void verdicts_expect(const char *expected, const char *tool, const char *const *subjects);
#define expect(expected, tool, ...) verdicts_expect(expected, tool, (const char *[]){__VA_ARGS__, NULL})
