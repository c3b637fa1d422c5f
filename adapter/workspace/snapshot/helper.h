/* The process that scans the workspace and restores its files, so that the loop never waits for either. It
 * takes one request at a time. Paths and contents are as in wire.h.
 *
 * - begin {journal, edited} -> {uncovered?, startSeconds?}: scans, and creates that journal. `edited` are
 *   the paths for followed.h. `uncovered` is a sentence for the user, and `startSeconds` the CPU time of a
 *   first scan.
 * - end {records, waits} -> {changed, uncovered?}: scans again into the journal, or drops it. With `waits` a
 *   stopped command first gets its time to end. `changed` says whether the journal holds anything.
 * - look {path} -> {version?, content?}: what is there, unless the file must stay out of the store.
 * - swap {path, expected, wanted, content?, final} -> {changed}: as in swap.h.
 *
 * It ends when its input does. If that comes between a begin and its end, stet has died during a command, and
 * it still finishes the journal. */
#pragma once
#include "base/string_list.h"
#include "rpc/rpc.h"

struct helper;

/* The folder of the journals, which the caller frees. */
char *helper_folder(const char *store_path);

/* `roots` are as in scanner_options, and may be empty for a helper that only restores. NULL on failure. */
struct helper *helper_start(struct ev_loop *loop, const char *store_path, const struct string_list *roots,
                            struct error *err);
struct rpc *helper_rpc(const struct helper *helper);
/* It finishes what it has been sent, unheard. Accepts NULL, and is safe inside an answer. */
void helper_dismiss(struct helper *helper);
