/* Stand-ins for system calls, which pass through to the real ones until a test sets these. */
#pragma once
#include <stdbool.h>

extern struct system_faults {
    bool is_on_network; /* statfs reports NFS */
    bool has_no_locks;  /* flock fails as it does there without a lock daemon */
} system_faults;

/* For the rest of the test, so that file modes bind root too. */
void system_drop_privileges(void);
/* Mounts a disk of `kibibytes` on `folder` for this process alone, or resizes it. False if that is not
 * allowed. */
bool system_mount_small_disk(const char *folder, int kibibytes);
void system_unmount_small_disk(void);
