/* `apiKeyCommand`: a command that prints a key or a short-lived token. It runs when the key is first needed,
 * and again once that was refused. Requests that come meanwhile share the one run. */
#pragma once
#include "base/error.h"
#include "provider/waitlist.h"

struct key_command;

/* Zeroed but for `loop`, it is empty. */
struct key_commands {
    struct ev_loop *loop;
    LIST_HEAD(, key_command) list;
};

/* Lives until key_commands_free. The command will run in `dir`, or in / if that is missing. */
struct key_command *key_commands_find(struct key_commands *commands, const char *text, const char *dir);
void key_commands_free(struct key_commands *commands); /* nothing may be waiting */

/* False if the key is at hand, or `command` is NULL. Else `fn` runs once the command has ended. */
bool key_command_await(struct key_command *command, struct waitlist_entry *entry, delay_fn *fn, void *ctx);
/* The key, which is registered as a secret. Else NULL and ERR_AUTH_REQUIRED. */
const char *key_command_key(const struct key_command *command, struct error *err);
/* Forgets the key, unless another has already replaced `refused`. */
void key_command_expire(struct key_command *command, const char *refused);
