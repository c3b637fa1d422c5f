/* Buffers, UTF-8, times, digests, errors and files. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/utf8.h"
#include "pool.h"
#include "scratch.h"
#include "seeded.h"

static struct buf out;
static struct error problem;

static void clean_up(void)
{
    buf_free(&out);
    pool_drain();
    scratch_remove();
}

TestSuite(base, .fini = clean_up, .timeout = 60);

static const char *taken(void)
{
    AUTO_FREE char *text = buf_take(&out);
    return pooled_text("%s", text);
}

Test(base, a_buffer_holds_nuls_and_always_ends_in_one)
{
    expect_text(buf_text(&out), "");
    buf_add(&out, "a\0b", 3);
    buf_printf(&out, "%0200d", 7);
    buf_drop_front(&out, 201);
    expect_text(buf_text(&out), "07");
    buf_truncate(&out, 1);
    expect_text(taken(), "0");
    expect_text(taken(), "");
}

Test(base, cuts_of_utf8_are_the_longest_that_fall_between_characters)
{
    for (size_t round = 0; round < seeded_rounds(200, 20000); round++) {
        seeded_start(round);
        buf_clear(&out);
        seeded_append_text(&out, 12);
        const char *text = buf_text(&out);
        for (size_t limit = 0; limit <= out.length; limit++) {
            size_t head = limit, tail = out.length - limit;
            while (!utf8_is_valid(text, head))
                head--;
            while (!utf8_is_valid(text + tail, out.length - tail))
                tail++;
            cr_assert_eq(utf8_head(text, out.length, limit), head, "round %zu", round);
            cr_assert_eq(utf8_complete(text, limit), head, "round %zu", round);
            cr_assert_eq(utf8_tail(text, out.length, limit), tail, "round %zu", round);
        }
    }
}

Test(base, utf8_is_valid_exactly_when_jansson_says_so_and_always_after_repair)
{
    static const unsigned char bytes[] = {0,    'a',  0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf,
                                          0xc0, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    for (size_t round = 0; round < seeded_rounds(5000, 500000); round++) {
        seeded_start(round);
        size_t length = 1 + seeded_below(5);
        AUTO_FREE char *text = xmalloc(length);
        for (size_t i = 0; i < length; i++)
            text[i] = (char)SEEDED_PICK(bytes);
        json_auto_t *accepted = json_stringn(text, length);
        buf_clear(&out);
        utf8_append_valid(&out, text, length);
        json_auto_t *repaired = json_stringn(out.data, out.length);
        cr_assert_eq(utf8_is_valid(text, length), accepted != NULL, "round %zu", round);
        cr_assert(repaired && (!accepted || json_equal(accepted, repaired)), "round %zu", round);
    }
}

Test(base, text_for_a_terminal_or_a_title_has_no_control_characters)
{
    const char *text = " a\x1b[2J\r\n\tb\xc2\x9b\xff é ";
    utf8_append_printable(&out, text, strlen(text));
    expect_text(taken(), " a" UTF8_REPLACEMENT "[2J\n\tb" UTF8_REPLACEMENT UTF8_REPLACEMENT " é ");
    utf8_append_line(&out, text, strlen(text), 10);
    expect_text(taken(), "a [2J b é");
    utf8_append_line(&out, text, strlen(text), 9);
    expect_text(taken(), "a [2J b…");
    cr_expect(utf8_is_blank(" \n\xc2\xa0\xe3\x80\x80", 7));
    cr_expect_not(utf8_is_blank(" \xff", 2));
}

Test(base, times_are_read_and_written_as_rfc_3339)
{
    static const char *const good[][2] = {
        {"2024-02-29T23:30:00.1239-01:00", "2024-03-01T00:30:00.123Z"},
        {"2000-02-29t00:00:00z", "2000-02-29T00:00:00.000Z"},
        {"2016-12-31T23:59:60Z", "2017-01-01T00:00:00.000Z"},
    };
    static const char *const bad[] = {NULL,
                                      "",
                                      "2024-01-01",
                                      "2024-01-01T00:00:00",
                                      "2024-01-01T00:00:00.Z",
                                      "2024-13-01T00:00:00Z",
                                      "2024-01-01T00:00:00+1",
                                      "2024-01-01T00:00:00Zx",
                                      "2023-02-29T00:00:00Z",
                                      "2024-04-31T00:00:00Z"};
    int64_t time;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        expect_text(clock_parse(good[i][0], &time) ? pooled_text("%s", clock_format(time).text) : NULL,
                    good[i][1]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_not(clock_parse(bad[i], &time), "%s", bad[i]);
}

Test(base, digests_and_base64_match_their_published_examples)
{
    expect_text(digest_of("abc", 3).hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    cr_expect_eq((uint64_t)digest_checksum("", 0), 0x2d06800538d394c2);
    base64_append(&out, "fooba", 5);
    expect_text(taken(), "Zm9vYmE=");
    cr_expect(base64_append_decoded(&out, "Zm9vYmE=", 8));
    cr_expect_not(base64_append_decoded(&out, "Zm9v!", 5));
    expect_text(taken(), "fooba");
}

Test(base, an_error_is_one_valid_line_without_keys)
{
    secret_register("key-0123456789");
    error_set(&problem, ERR_PROVIDER, "bad\nkey-0123456789 \xff");
    expect_text(problem.text, "bad [redacted] " UTF8_REPLACEMENT);
    error_set(&problem, ERR_PROVIDER, "%0766d日本", 0);
    cr_expect_eq(strlen(problem.text), 766);
    cr_expect_eq(secret_partial_tail("my key-01", 9), 6);
}

Test(base, a_text_file_reads_the_same_however_it_was_saved)
{
    static const struct {
        const char *bytes;
        size_t length;
    } forms[] = {{"aa\né", 5},
                 {UTF8_BOM "aa\r\né", 9},
                 {"\xff\xfe"
                  "a\0a\0\r\0\n\0\xe9\0",
                  12},
                 {"\0a\0a\0\n\0\xe9", 8}};
    const char *path = scratch_path("text");
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        cr_assert(file_replace(path, forms[i].bytes, forms[i].length, 0600, &problem));
        cr_expect(file_read_text(path, 12, &out, &problem));
        expect_text(taken(), "aa\né");
    }
}

Test(base, reading_refuses_what_is_missing_too_large_or_no_regular_file)
{
    cr_expect(!file_read(scratch_path("none"), 9, &out, &problem) && problem.number == ENOENT);
    cr_expect(!file_read(scratch_write("big", "abc"), 2, &out, &problem) && problem.kind == ERR_TOO_LARGE);
    cr_assert_eq(mkfifo(scratch_path("fifo"), 0600), 0);
    cr_expect(!file_read(scratch_path("fifo"), 9, &out, &problem) && problem.kind == ERR_INVALID);
    cr_expect(!file_replace(scratch_path("fifo"), "", 0, 0600, &problem) && problem.kind == ERR_INVALID);
}

Test(base, replacing_writes_through_a_link_and_keeps_the_mode)
{
    const char *target = scratch_write("target", "old"), *link = scratch_path("link");
    cr_assert(chmod(target, 0751) == 0 && symlink(target, link) == 0);
    cr_assert(file_replace(link, "new", 3, 0600, &problem) && file_read(target, 9, &out, &problem));
    expect_text(taken(), "new");
    struct stat info;
    cr_expect(stat(target, &info) == 0 && (info.st_mode & 0777) == 0751);
}
