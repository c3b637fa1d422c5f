/* A swap that is killed at any moment is finished by doing it again. */
#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "scratch.h"
#include "workspace/snapshot/swap.h"

TestSuite(swap, .fini = scratch_remove);

static struct file_version file_of(const char *text, int permissions)
{
    return (struct file_version){S_IFREG | permissions, digest_of(text, strlen(text))};
}

static struct swap swap_to_new(struct file_version expected)
{
    const struct file_version wanted = file_of("new content", 0750);
    return (struct swap){expected, wanted, span_of_text("new content"), wanted};
}

/* The limit on a file's size kills the child in mid-write. */
static void die_in(const char *path, const struct swap *swap)
{
    struct error err;
    bool has_changed;
    int status;
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){3, 3});
        swap_version(path, swap, &has_changed, &err);
        _exit(0);
    }
    cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

static bool holds(const char *path, const struct file_version *version)
{
    AUTO_BUF struct buf content = {0};
    const struct file_version found = swap_look(path, 100, &content);
    return version_equal(&found, version);
}

static void expect_to_finish(const char *path, const struct swap *swap)
{
    struct error err;
    bool has_changed = false;
    cr_assert(swap_version(path, swap, &has_changed, &err), "%s", err.text);
    cr_expect(has_changed && holds(path, &swap->wanted));
    cr_expect(unlink(path) == 0 && rmdir(scratch_path("folder")) == 0, "a temporary file is left");
}

Test(swap, a_file_that_was_being_created_is_not_taken_for_the_users)
{
    const struct swap swap = swap_to_new((struct file_version){0});
    die_in(scratch_path("folder/a"), &swap);
    expect_to_finish(scratch_path("folder/a"), &swap);
}

Test(swap, a_file_that_was_being_replaced_leaves_no_temporary_one)
{
    scratch_write("folder/a", "old");
    cr_assert_eq(chmod(scratch_path("folder/a"), 0640), 0);
    const struct swap swap = swap_to_new(file_of("old", 0640));
    die_in(scratch_path("folder/a"), &swap);
    expect_to_finish(scratch_path("folder/a"), &swap);
}

Test(swap, a_read_only_file_stays_so_until_it_is_replaced)
{
    scratch_write("folder/a", "old");
    cr_assert_eq(chmod(scratch_path("folder/a"), 0440), 0);
    const struct swap swap = swap_to_new(file_of("old", 0440));
    die_in(scratch_path("folder/a"), &swap);
    cr_expect(holds(scratch_path("folder/a"), &swap.expected));
    expect_to_finish(scratch_path("folder/a"), &swap);
}

#ifdef __linux__
Test(swap, a_read_only_file_keeps_its_attributes)
{
    const char *path = scratch_write("folder/a", "old");
    if (setxattr(path, "user.tag", "red", 3, 0) != 0)
        cr_skip_test("this file system has no extended attributes");
    cr_assert_eq(chmod(path, 0440), 0);
    const struct swap swap = swap_to_new(file_of("old", 0440));
    struct error err;
    bool has_changed = false;
    cr_assert(swap_version(path, &swap, &has_changed, &err), "%s", err.text);
    cr_expect(holds(path, &swap.wanted));
    cr_expect_eq(getxattr(path, "user.tag", NULL, 0), 3);
}
#endif

Test(swap, a_read_only_file_that_the_user_opened_for_writing_is_left_alone)
{
    const char *path = scratch_write("folder/a", "old");
    cr_assert_eq(chmod(path, 0640), 0);
    const struct swap swap = swap_to_new(file_of("old", 0440));
    struct error err;
    bool has_changed = false;
    cr_assert_not(swap_version(path, &swap, &has_changed, &err));
    cr_expect_str_eq(err.text, "it has changed since");
}

Test(swap, a_file_that_has_its_content_gets_its_permissions)
{
    const int expected_and_found[][2] = {{0640, 0640}, {0440, 0440}, {0440, 0640}};
    for (size_t i = 0; i < COUNT_OF(expected_and_found); i++) {
        cr_assert_eq(chmod(scratch_write("folder/a", "new content"), expected_and_found[i][1]), 0);
        const struct swap swap = swap_to_new(file_of("old", expected_and_found[i][0]));
        expect_to_finish(scratch_path("folder/a"), &swap);
    }
}
