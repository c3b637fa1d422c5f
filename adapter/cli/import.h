/* What other commands need of `stet import`. */
#pragma once
#include "cli/cli.h"

/* With `autoImport` on, brings in what is new in other agents' histories. A failure is only noted. */
void cli_import_if_automatic(const struct invocation *args);
