/* Inside the store: what the parts of store_check share. */
#pragma once
#include "store/maintenance.h"
#include "store/rows.h"

struct check {
    struct txn txn; /* one snapshot for each step */
    progress_fn *progress;
    json_t *problems;
    json_t *counts; /* of problems, by the name of the check */
};

void check_report(struct check *check, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
/* Each message against its checksum, its own columns and the search index. */
void check_messages(struct check *check);
