/* An input may name any command, address or file. The linker sends stet's calls through here, so that no
 * child starts, libcurl never loads, and while the fence is up nothing exists outside one folder. */
#pragma once

void fence_raise(const char *folder); /* borrows it */
void fence_lower(void);
/* Aborts unless the fence holds in this build. It creates the file `outside` to try it on. */
void fence_prove(const char *folder, const char *outside);
