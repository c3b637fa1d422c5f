/* The environment of a command: stet's own, without its keys, and set so that nothing waits for a human. */
#pragma once
#include "base/string_list.h"

/* "NAME=value" entries. */
struct string_list environment_of_command(void);
/* The start of a command line that does the same to another environment: `env` and its arguments. */
struct string_list environment_as_command(void);
