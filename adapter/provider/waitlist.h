/* Callers that wait for the same piece of background work. Zeroed, a list is empty and an entry is idle. */
#pragma once
#include <sys/queue.h>

#include "base/delay.h"

struct waitlist_entry {
    LIST_ENTRY(waitlist_entry) link;
    bool is_listed;
    struct delay delay;
    delay_fn *fn;
    void *ctx;
};

struct waitlist {
    LIST_HEAD(, waitlist_entry) entries;
};

/* `fn` runs once, from the loop: after waitlist_wake, or when `seconds` have passed. */
void waitlist_add(struct waitlist *list, struct waitlist_entry *entry, struct ev_loop *loop, double seconds,
                  delay_fn *fn, void *ctx);
void waitlist_leave(struct waitlist_entry *entry); /* safe when idle */
void waitlist_wake(struct waitlist *list);
