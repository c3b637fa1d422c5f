/* The private copy that a recovery reads: a store's file with its log played into it. The logs are made here,
 * of pages that each repeat one letter. */
#include <string.h>
#include <sys/stat.h>

#include "store/recover/image.h"
#include "varied_store.h"

enum { PAGE = 4096, FRAME = 24 + PAGE, HEADER = 32, SALT = 0x5a17 };

static struct image image;
static struct {
    struct buf bytes;
    uint32_t sums[2];
    bool is_swapped; /* written by a machine with the other order of bytes */
} wal;

static void clean_up(void)
{
    image_free(&image);
    buf_free(&wal.bytes);
    sample_remove();
}

TestSuite(image, .fini = clean_up, .timeout = 60);

static void put_number(uint32_t number)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        buf_putc(&wal.bytes, (char)(number >> shift));
}

static void add_to_sums(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length / 4; i++) {
        uint32_t word;
        memcpy(&word, bytes + 4 * i, 4);
        wal.sums[i % 2] += (wal.is_swapped ? __builtin_bswap32(word) : word) + wal.sums[1 - i % 2];
    }
}

static void begin_log(uint32_t page_size)
{
    buf_clear(&wal.bytes);
    wal.sums[0] = wal.sums[1] = 0;
    const uint32_t fields[] = {0x377f0682, 3007000, page_size, 0, SALT, SALT};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put_number(fields[i]);
    add_to_sums(wal.bytes.data, wal.bytes.length);
    put_number(wal.sums[0]);
    put_number(wal.sums[1]);
}

/* With `file_pages` it ends a transaction. */
static void add_frame(uint32_t page, char letter, uint32_t file_pages)
{
    char content[PAGE];
    memset(content, letter, PAGE);
    put_number(page);
    put_number(file_pages);
    add_to_sums(wal.bytes.data + wal.bytes.length - 8, 8);
    add_to_sums(content, PAGE);
    const uint32_t fields[] = {SALT, SALT, wal.sums[0], wal.sums[1]};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put_number(fields[i]);
    buf_add(&wal.bytes, content, PAGE);
}

static void damage_frame(size_t index)
{
    wal.bytes.data[HEADER + index * FRAME + 100] ^= 1;
}

static bool take(const char *scratch)
{
    return image_take(&image, scratch_path("db"), WITH_LOG, scratch_path(scratch), &the.err);
}

/* The letter of each page, after the log was played into a file of the pages a, b and c. */
static const char *played(void)
{
    char file[3 * PAGE + 1] = "";
    for (int i = 0; i < 3; i++)
        memset(file + i * PAGE, 'a' + i, PAGE);
    scratch_write("db", file);
    write_bytes(scratch_path("db-wal"), &wal.bytes);
    must(take("scratch"));
    AUTO_BUF struct buf letters = {0};
    for (size_t at = 0; at < image.file.length; at += PAGE)
        buf_putc(&letters, image.file.start[at]);
    return pooled_text("%s%s", buf_text(&letters), image.log_is_damaged ? ", damaged" : "");
}

Test(image, a_log_is_played_up_to_its_last_whole_commit_in_either_order_of_bytes)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        wal.is_swapped = swapped;
        begin_log(PAGE);
        add_frame(2, 'x', 0);
        add_frame(4, 'y', 4);
        add_frame(1, 'z', 0);
        expect_text(played(), "axcy");
    }

    begin_log(PAGE);
    add_frame(1, 'x', 3);
    add_frame(2, 'y', 3);
    damage_frame(1);
    expect_text(played(), "xbc");
}

Test(image, the_pages_that_a_prune_gave_up_are_cut_off_unless_the_log_is_damaged)
{
    begin_log(PAGE);
    add_frame(5, 'x', 5);
    add_frame(1, 'y', 2);
    expect_text(played(), "yb");

    begin_log(PAGE);
    add_frame(2, 'x', 3);
    add_frame(1, 'y', 2);
    damage_frame(0);
    expect_text(played(), "ybc, damaged");
}

Test(image, under_a_bad_header_only_the_sound_frames_are_played)
{
    static const uint32_t sizes[] = {256, 4000, 131072};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        begin_log(sizes[i]);
        add_frame(2, 'x', 3);
        expect_text(played(), "axc, damaged");
        cr_expect_eq(image.page_size, PAGE);
    }

    begin_log(PAGE);
    add_frame(2, 'x', 3);
    wal.bytes.data[12] ^= 1;
    damage_frame(0);
    expect_text(played(), "abc, damaged");
}

Test(image, a_file_that_cannot_be_copied_is_named)
{
    scratch_write("db", "something");
    expect_failure(take("missing/scratch"), ERR_SYSTEM);
    cr_expect(strstr(the.err.text, "working copy of") && strstr(the.err.text, "/db"), "%s", the.err.text);

    cr_assert_eq(mkdir(scratch_path("db-wal"), 0700), 0);
    cr_expect_not(take("scratch"));
    cr_expect(strstr(the.err.text, "db-wal"), "%s", the.err.text);
}
