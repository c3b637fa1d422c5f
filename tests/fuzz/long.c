/* libFuzzer's entry points, for scripts/fuzz. STET_FUZZ_TARGET names the target, and without it they are
 * listed. The seeds are written into the folder STET_FUZZ_CORPUS. The run ends after STET_FUZZ_SECONDS of CPU
 * time: libFuzzer's own limits count wall time, which says little on a busy machine. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "base/file.h"
#include "fuzz.h"
#include "mutate.h"
#include "seeded.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

enum { HUNG_AFTER_CPU_SECONDS = 20 };

static const struct target *chosen;
static const json_t *seeds;
static double cpu_seconds;
static size_t runs;

static void on_hung(int signal_number)
{
    (void)signal_number;
    abort();
}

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
    const char *seconds = getenv("STET_FUZZ_SECONDS");
    cpu_seconds = seconds ? strtod(seconds, NULL) : 600;
    signal(SIGPROF, on_hung);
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
    if ((double)clock() / CLOCKS_PER_SEC >= cpu_seconds) {
        fprintf(stderr, "stat::number_of_executed_units: %zu\n", runs);
        exit(0); /* from here, as libFuzzer takes an exit during an input for a finding */
    }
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
    runs++;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HUNG_AFTER_CPU_SECONDS}, NULL);
    target_run(chosen, (struct span){(const char *)data, size});
    return 0;
}
