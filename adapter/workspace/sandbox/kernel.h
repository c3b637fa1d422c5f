/* The calls of the sandbox that only Linux has. Elsewhere each fails. */
#pragma once
#include "base/error.h"

/* The first argument with which stet runs itself inside bubblewrap, whose mounts Landlock would refuse. */
#define KERNEL_CONFINE_WORD "--confine"
enum {
    KERNEL_PROGRAM_FD = 9, /* stet's own file, which may be hidden in there, or replaced by an upgrade */
    KERNEL_NOT_RUN = 126,  /* the exit code, as a shell's for what it cannot run */
};

/* `argv` is the writable folders, "--" and a command. Confines this process and becomes that command. */
int kernel_confine_main(char **argv);

/* Allows writing only below `folders`, which ends in NULL, where the kernel has Landlock. True in
 * `*guards_sockets` if it also keeps this process from the Unix sockets of others. */
bool kernel_restrict_files(char *const *folders, bool *guards_sockets, struct error *err);
/* Refuses the calls that lead out of a network namespace, and the keyrings. */
bool kernel_filter_calls(bool allows_unix_sockets, struct error *err);

/* Enters the network namespace that is open as `fd`. */
bool kernel_join_network(int fd, struct error *err);
/* Makes this process the one that reaps its children's orphans. */
void kernel_adopt_orphans(void);
