/* The former names of console.h, until run.c has the new ones. */
#pragma once
#include "cli/console.h"

#define SHELL_CREATE CLI_STORE_CREATE
#define SHELL_EXISTING CLI_STORE_EXISTING
#define shell_open_store cli_open_store
#define shell_find_session cli_find_session
#define shell_write console_write
#define shell_text console_text
#define shell_flush console_flush
#define shell_finish console_finish
#define shell_note console_note
#define shell_confirm console_confirm
