/* A turn's questions, on the terminal. */
#pragma once
#include "turn/events.h"

/* Shows a QUESTION_PERMISSION and waits for its answer. NULL with `err` if there is no terminal. */
json_t *run_question_ask(const struct question *question, struct error *err);
