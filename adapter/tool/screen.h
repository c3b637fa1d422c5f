/* What a terminal of endless width would be left showing: colours and titles are dropped, and what a progress
 * bar overwrites is gone. Zeroed, it is empty. */
#pragma once
#include "base/buf.h"

/* Private. */
struct screen {
    struct buf text; /* the end of the output, which the cursor can still reach */
    size_t cursor;
    enum { SCREEN_TEXT, SCREEN_ESCAPE, SCREEN_CONTROL_SEQUENCE, SCREEN_CONTROL_STRING } state;
    size_t number; /* the parameter of a control sequence */
};

/* Takes whole characters, and appends to `settled` what can no longer change. */
void screen_write(struct screen *s, const struct buf *input, struct buf *settled);
/* Appends the rest, and starts a clean screen. */
void screen_flush(struct screen *s, struct buf *settled);
void screen_free(struct screen *s);
