/* An input may name any command, address or file. The linker sends stet's calls through here, so that no
 * child starts, libcurl makes no transfer, and while the fence is up nothing exists outside one folder. */
#pragma once

void fence_raise(const char *folder); /* borrows it */
void fence_lower(void);
/* Until the fence is lowered, URLs can be parsed, and a request goes nowhere but waits for fence_answer. */
void fence_hold_requests(void);
const char *fence_requested_url(void); /* NULL if none waits */
void fence_answer(int status, const char *location, const char *body);
/* Aborts unless the fence holds in this build. It creates the file `outside` to try it on. */
void fence_prove(const char *folder, const char *outside);
