/* The setting `autoImport`, for an editor: `stet import --automatic` runs beside the server, and a list or a
 * search waits a moment for it. A long import goes on in the background, and the next one takes it up if stet
 * is killed. */
#pragma once
#include "acp/server.h"

struct auto_import;

/* Before each call is handled. Starts an import if the call may read the history, and returns whether the
 * call should be postponed for it. `*state` starts as NULL. */
bool auto_import_holds_back(struct auto_import **state, const struct call *call);
void auto_import_free(struct auto_import *state); /* accepts NULL */
