/* The life of a store as steps, each one call of the product, for the fault tests to interrupt. */
#pragma once
#include "../unit/sample_store.h"
#include "vfs.h"

struct step {
    const char *name;
    bool (*run)(void); /* on `the`, whose error it fills */
    bool is_synced;    /* promises to outlast a power cut */
};

/* The first creates the store. Ends in a NULL name. */
extern const struct step workload[];

/* The files of a store, by enum io_file. An empty one does not exist. */
struct disk {
    struct buf files[IO_OTHER_FILE];
};

/* Both only while the store is closed. */
struct disk disk_read(void);
void disk_write(const struct disk *disk);
void disk_free(struct disk *disk);
