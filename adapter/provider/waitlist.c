#include "provider/waitlist.h"

void waitlist_leave(struct waitlist_entry *entry)
{
    if (entry->is_listed)
        LIST_REMOVE(entry, link);
    entry->is_listed = false;
    delay_stop(&entry->delay);
}

static void run(void *ctx)
{
    struct waitlist_entry *entry = ctx;
    waitlist_leave(entry);
    entry->fn(entry->ctx);
}

void waitlist_add(struct waitlist *list, struct waitlist_entry *entry, struct ev_loop *loop, double seconds,
                  delay_fn *fn, void *ctx)
{
    waitlist_leave(entry);
    *entry = (struct waitlist_entry){.is_listed = true, .fn = fn, .ctx = ctx};
    LIST_INSERT_HEAD(&list->entries, entry, link);
    delay_start(&entry->delay, loop, seconds, run, entry);
}

void waitlist_wake(struct waitlist *list)
{
    while (!LIST_EMPTY(&list->entries)) {
        struct waitlist_entry *entry = LIST_FIRST(&list->entries);
        waitlist_leave(entry);
        delay_soon(&entry->delay, entry->delay.loop, run, entry);
    }
}
