/* The marks around what a hand-over puts before a prompt. It comes back in the agent's replay and files. */
#pragma once

#define PREAMBLE_OPENING_TAG "<earlier_conversation>"
#define PREAMBLE_CLOSING_TAG "</earlier_conversation>"
#define PREAMBLE_ENDING PREAMBLE_CLOSING_TAG "\nThe user's new message follows.\n\n"

/* What follows the preamble, or the part of one, that `text` starts with. Else `text`. */
const char *preamble_skip(const char *text);
