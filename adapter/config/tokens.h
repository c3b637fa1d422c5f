/* The sign-ins to MCP servers: private files in tokens/ beside the keys, a set for each server's URL. */
#pragma once
#include "config/config.h"

struct token_files {
    char *grant;  /* the tokens, and what it takes to refresh them */
    char *client; /* what the next sign-in can use again */
    char *lock;
};

/* Touches no file. */
struct token_files tokens_locate(const char *config_dir, const char *url);
void tokens_free_paths(struct token_files *files);

/* A new object, empty if the file is missing or damaged. Its tokens are registered as secrets. */
json_t *tokens_read(const char *path);
bool tokens_write(const char *path, const json_t *record, struct error *err);
bool tokens_remove(const struct token_files *files, struct error *err);
/* Never waits. Sets `*fd`, whose closing unlocks, or leaves -1 there while another holds the lock. */
bool tokens_try_lock(const struct token_files *files, int *fd, struct error *err);

/* Registers every stored token and configured client secret, whichever process got it. */
void tokens_note_secrets(const struct config *config);
