/* libFuzzer's entry points, for scripts/fuzz. STET_FUZZ_TARGET names the target, and without it they are
 * listed. The seeds are written into the folder STET_FUZZ_CORPUS. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "fuzz.h"
#include "mutate.h"
#include "seeded.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

static const struct target *chosen;
static const json_t *seeds;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    chosen = target_find(getenv("STET_FUZZ_TARGET"));
    if (!chosen) {
        for (const struct target *target = targets; target; target = target->next)
            puts(target->name);
        exit(getenv("STET_FUZZ_TARGET") ? 2 : 0);
    }
    AUTO_FREE char *corpus = xstrdup(getenv("STET_FUZZ_CORPUS"));
    fuzz_start();
    seeds = target_seeds(chosen);
    json_each(corpus ? seeds : NULL, i, seed) {
        struct error err;
        AUTO_FREE char *path = xasprintf("%s/seed-%zu", corpus, i);
        require_or_show(file_replace(path, json_string_value(seed), json_string_length(seed), 0600, &err),
                        err.text);
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    seeded_start(seed);
    if (seeded_one_in(2))
        return LLVMFuzzerMutate(data, size, limit);
    AUTO_BUF struct buf input = {0};
    buf_add(&input, data, size);
    mutate(&input, seeds, limit);
    memcpy(data, buf_text(&input), input.length);
    return input.length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run(chosen, (struct span){(const char *)data, size});
    return 0;
}
