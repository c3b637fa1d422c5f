/* What a command reads from standard input and the terminal. */
#pragma once
#include "base/buf.h"
#include "base/error.h"

/* Reads standard input to its end. ERR_TOO_LARGE past `limit` bytes. Afterwards standard input is the
 * terminal, if someone watches on one, so that questions can still be answered. */
bool input_read_all(struct buf *bytes, size_t limit, struct error *err);
/* Converts UTF-16 and drops a BOM. */
bool input_decode_text(struct buf *text, struct error *err);
/* Turns the terminal's echo off or on again. Does nothing without a terminal. */
void input_hide(bool hides);
