/* Runs each target on its seeds and on a fixed count of changes to them. STET_TEST_SEED picks other changes.
 * Usage: fuzz-quick [TARGET [FILE...]]    With files, it runs the target on those alone. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"
#include "mutate.h"
#include "seeded.h"

enum { HUNG_AFTER_SECONDS = 120 };

static void run_changed_seeds(const struct target *target, int last_input)
{
    const json_t *seeds = target_seeds(target);
    const size_t count = json_array_size(seeds);
    printf("%-10s %zu inputs\n", target->name, count + target->quick_runs);
    fflush(stdout);
    for (size_t round = 0; round < count + target->quick_runs; round++) {
        AUTO_BUF struct buf input = {0};
        buf_add_json_text(&input, json_array_get(seeds, round % count));
        seeded_start(round);
        if (round >= count)
            mutate(&input, seeds, LONGEST_INPUT);
        require(pwrite(last_input, buf_text(&input), input.length, 0) >= 0 &&
                ftruncate(last_input, (off_t)input.length) == 0);
        alarm(HUNG_AFTER_SECONDS);
        target_run(target, (struct span){input.data, input.length});
    }
}

static void run_file(const struct target *target, const char *path)
{
    struct error err;
    AUTO_BUF struct buf input = {0};
    require_or_show(file_read(path, LONGEST_INPUT, &input, &err), err.text);
    target_run(target, (struct span){input.data, input.length});
}

int main(int argc, char **argv)
{
    const struct target *chosen = target_find(argv[1]);
    if (argc > 1 && !chosen) {
        fprintf(stderr, "There is no target '%s'. Usage: fuzz-quick [TARGET [FILE...]]\n", argv[1]);
        return 2;
    }
    AUTO_FREE char *path = xasprintf("%s/input", fuzz_start());
    for (int i = 2; i < argc; i++)
        run_file(chosen, argv[i]);
    if (argc > 2)
        return 0;

    printf("After a finding, `fuzz-quick TARGET %s` repeats it.\n", path);
    CLEANUP(fd_close) int last_input = open(path, O_WRONLY | O_CREAT, 0600);
    for (const struct target *target = targets; target; target = target->next)
        if (!chosen || target == chosen)
            run_changed_seeds(target, last_input);
    return 0;
}
