/* What was acknowledged survives a power cut. The workload runs once while its writes and syncs are recorded.
 * Then, for each point in that record, disks are made up that a cut at that point could have left. */
#include "../unit/seeded.h"
#include "power.h"
#include "system.h"

enum { MOST_STEPS = 32 };

static size_t step_count;
static struct outcome {
    size_t acknowledged_at; /* the length of the record when the step returned */
    char *state;
} outcomes[MOST_STEPS];

static void forget_record(void)
{
    power_forget();
    while (step_count)
        free(outcomes[--step_count].state);
    sample_remove();
}

TestSuite(power_cut, .init = vfs_install, .fini = forget_record, .timeout = 1200);

static void record_workload(void)
{
    vfs_set_hook(power_record);
    for (const struct step *step = workload; step->name; step++) {
        cr_assert(step->run(), "%s: %s", step->name, the.err.text);
        outcomes[step_count++] = (struct outcome){power_length(), xstrdup(sample_disk_state())};
    }
    sample_close();
    vfs_set_hook(NULL);
}

static void check_cut(size_t cut, size_t round)
{
    size_t oldest = 0, running = 0;
    for (; running + 1 < step_count && outcomes[running].acknowledged_at <= cut; running++)
        oldest = workload[running].is_synced ? running : oldest;
    if (outcomes[running].acknowledged_at <= cut)
        oldest = running;

    seeded_start(round * power_length() + cut);
    CLEANUP(disk_free) struct disk disk = power_disk_after(cut, &(struct disk){0});
    disk_write(&disk);
    const char *where = pooled_text("cut %zu, round %zu, in %s", cut, round, workload[running].name);
    the.store = store_open(sample_path(), 0, &the.err);
    cr_assert_not_null(the.store, "%s: %s", where, the.err.text);
    const char *state = sample_disk_state();
    while (oldest < running && !str_equal(outcomes[oldest].state, state))
        oldest++;
    cr_assert(str_equal(outcomes[oldest].state, state), "%s: a change is lost or half made", where);
    assert_store_is_sound();
    the.session = sample_new_session(NULL, "/");
    sample_append(chat_of("afterwards"));
    sample_close();
    pool_drain();
}

static bool is_next_to_sync_or_acknowledgement(size_t cut)
{
    for (size_t i = 0; i < step_count; i++)
        if (outcomes[i].acknowledged_at == cut)
            return true;
    return power_is_sync(cut);
}

static void cut_everywhere(const char *mode)
{
    record_workload();
    size_t cuts = 0;
    for (size_t round = 0; round < seeded_rounds(1, 12); round++) {
        for (size_t cut = 0; cut <= power_length(); cut++) {
            if (is_next_to_sync_or_acknowledgement(cut) || seeded_one_in(seeded_rounds(16, 1))) {
                check_cut(cut, round);
                cuts++;
            }
        }
    }
    seeded_report("%zu power cuts at %zu points, %s", cuts, power_length() + 1, mode);
}

Test(power_cut, the_store_keeps_all_that_was_acknowledged_and_the_rest_whole_or_not_at_all)
{
    cut_everywhere("with a write-ahead log");
}

Test(power_cut, so_does_a_store_on_a_network_file_system)
{
    system_faults.is_on_network = true;
    cut_everywhere("with a rollback journal");
}
