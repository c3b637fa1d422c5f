/* Automatic titles that tell the sessions of a folder apart. */
#pragma once
#include "store/store.h"

/* The title for the session `id` of the folder `cwd`, from its first `prompt`. If a recent session there
 * opened with the same words, it starts where the two differ. NULL if the prompt has no words. The caller
 * frees it. */
char *store_choose_title(struct store *store, const char *id, const char *cwd, const json_t *prompt);
