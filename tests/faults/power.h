/* A record of writes and syncs, and the disks that a power cut at any point of it could leave. */
#pragma once
#include "workload.h"

int power_record(const struct io *io); /* for vfs_set_hook */
void power_forget(void);
size_t power_length(void);
/* Whether the call at that point is a sync. */
bool power_is_sync(size_t point);
/* Drops, reorders and tears the writes that were not synced, by the seeded numbers. `start` is the disk that
 * the record began with. */
struct disk power_disk_after(size_t cut, const struct disk *start);
