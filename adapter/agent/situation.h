/* The date, the folders and the mode, which the model is told at first and whenever they change. */
#pragma once
#include "agent/parts.h"

/* {date, cwd, directories, mode}, as it is stored with the message that told it. */
json_t *situation_now(const struct conversation *c);
/* Appends a sentence for each part that differs from `told`, which may be NULL. */
void situation_append_changes(struct buf *out, const json_t *told, const json_t *now);
