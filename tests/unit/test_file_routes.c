/* From the changes that a stretch of a transcript made to files, to a route for each path. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sample_store.h"
#include "session/files.h"

static const char *first_prompt, *first_reply, *second_prompt, *second_reply;
static struct file_routes routes;

static void open_two_turns(void)
{
    sample_open();
    const json_t *ids = sample_append(chat_of("ask answer again done"));
    first_prompt = id_at(ids, 0), first_reply = id_at(ids, 1);
    second_prompt = id_at(ids, 2), second_reply = id_at(ids, 3);
}

static void clean_up(void)
{
    files_routes_free(&routes);
    sample_remove();
}

TestSuite(file_routes, .init = open_two_turns, .fini = clean_up, .timeout = 60);

static struct span content(const char *text)
{
    return text ? span_of_text(text) : (struct span){0};
}

static void keep(struct kept_file file)
{
    file.message_id = file.message_id ? file.message_id : first_reply;
    must(store_keep_change(the.store, &file, &the.err));
}

/* Each content is one letter, or NULL for no file. */
static void edit(const char *message_id, int64_t call, const char *path, const char *before,
                 const char *after)
{
    keep((struct kept_file){message_id, call, path, content(before), content(after)});
}

static const char *name_of(const struct file_version *version)
{
    for (const char *letter = "abcdmnpxyz"; *letter; letter++)
        if (str_equal(version->hash.hex, digest_of(letter, 1).hex))
            return pooled_text("%c", *letter);
    return !version->mode ? "none" : version->mode < 0 ? "unrecorded" : "folder";
}

static const char *described(void)
{
    AUTO_BUF struct buf text = {0};
    for (const struct file_route *route = routes.items; route < routes.items + routes.count; route++)
        buf_printf(&text, "%s%s %s>%s%s%s%s", text.length ? ", " : "", route->path, name_of(&route->from),
                   name_of(&route->to), route->has_gap ? " gap" : "", route->may_be_only_copy ? " only" : "",
                   route->is_outside ? " outside" : "");
    return pooled_text("%s", buf_text(&text));
}

static const char *reviewed(const char *cwd, const char *prompt_id)
{
    must(files_review(the.session, cwd, prompt_id, &routes, &the.err));
    return described();
}

static const char *undone_with(int64_t forced_call)
{
    AUTO_STRING_LIST struct string_list roots = files_roots(the.session, "/work");
    CLEANUP(files_stretch_free) struct files_stretch all = {0};
    must(files_read_stretch(the.session, CURRENT_REVISION, 0, INT64_MAX, &all, &the.err));
    all.forced_call = forced_call;
    must(files_find_routes(the.store, &all, NULL, &roots, &routes, &the.err));
    return described();
}

Test(file_routes, a_review_covers_the_whole_transcript_or_the_turn_of_one_prompt)
{
    edit(first_reply, 0, "/work/both", "a", "b");
    edit(first_reply, 1, "/work/back", "a", "b");
    edit(second_reply, 0, "/work/both", "b", "c");
    edit(second_reply, 1, "/work/back", "b", "a");
    edit(second_prompt, CALL_WHOLE_TURN, "/work/new", NULL, "n");
    expect_text(reviewed("/work", NULL), "/work/both a>c, /work/new none>n");
    expect_text(reviewed("/work", first_prompt), "/work/back a>b, /work/both a>b");
    expect_text(reviewed("/work", second_prompt), "/work/back b>a, /work/both b>c, /work/new none>n");
    expect_failure(files_review(the.session, "/work", first_reply, &routes, &the.err), ERR_NOT_FOUND);
    cr_expect(strstr(the.err.text, "no prompt"), "%s", the.err.text);

    must(store_delete_session(the.store, "s", &the.err));
    expect_failure(files_review(the.session, "/work", NULL, &routes, &the.err), ERR_NOT_FOUND);
    expect_failure(files_review(the.session, "/work", first_prompt, &routes, &the.err), ERR_NOT_FOUND);
    cr_expect_null(strstr(the.err.text, "no prompt"), "%s", the.err.text);
}

Test(file_routes, what_an_undo_by_force_replaced_counts_only_on_the_way_back_to_its_revision)
{
    const int64_t forced = files_forced_call(the.session, 1);
    edit(first_reply, forced, "/work/undo", "a", "b");
    edit(first_reply, -forced, "/work/redo", "a", "b");
    expect_text(undone_with(forced), "/work/redo b>a, /work/undo b>a");
    expect_text(undone_with(files_forced_call(the.session, 2)), "/work/redo b>a");
    expect_text(reviewed("/work", NULL), "");
}

Test(file_routes, a_route_has_a_gap_only_if_its_changes_form_no_chain_in_any_order)
{
    edit(first_reply, 0, "/work/chain", "c", "d");
    edit(first_reply, 1, "/work/chain", "a", "b");
    edit(first_reply, 2, "/work/chain", "b", "c");
    edit(first_reply, 0, "/work/broken", "a", "b");
    edit(first_reply, 1, "/work/broken", "x", "y");
    edit(first_reply, 0, "/work/twice", "a", "b");
    edit(first_reply, 1, "/work/twice", "a", "b");
    expect_text(undone_with(0), "/work/broken y>a gap, /work/chain d>a, /work/twice b>a");
    expect_text(reviewed("/work", NULL), "/work/broken a>y, /work/chain a>d, /work/twice a>b");

    must(store_begin(the.store, STORE_WRITE, &the.err));
    for (int call = 2; call < 70; call++)
        edit(first_reply, call, "/work/broken", call % 2 ? "x" : "y", call % 2 ? "y" : "x");
    must(store_end(the.store, true, &the.err));
    expect_text(undone_with(0), "/work/broken y>a gap, /work/chain d>a, /work/twice b>a");
}

Test(file_routes, an_edit_keeps_the_permissions_that_a_command_gave_unless_the_kind_changes)
{
    keep((struct kept_file){.path = "/work/file", .after = content("a"), .after_mode = S_IFREG | 0755});
    keep((struct kept_file){.path = "/work/link", .after = content("a"), .after_mode = S_IFLNK | 0777});
    edit(second_reply, 0, "/work/file", "a", "b");
    edit(second_reply, 0, "/work/link", "a", "b");
    expect_text(reviewed("/work", NULL), "/work/file none>b, /work/link none>b");
    cr_expect_eq(routes.items[0].to.mode, S_IFREG | 0755);
    cr_expect_eq(routes.items[1].to.mode, S_IFREG | ANY_PERMISSIONS);
}

Test(file_routes, a_new_file_may_be_the_only_copy_of_what_the_same_call_deleted_unrecorded)
{
    keep((struct kept_file){.call = 0, .path = "/work/big", .before_mode = UNRECORDED_LARGE});
    edit(first_reply, 0, "/work/big.gz", NULL, "z");
    edit(first_reply, 0, "/work/log", "a", "b");
    keep((struct kept_file){.call = 1, .path = "/work/.git", .before_mode = UNRECORDED_REPOSITORY});
    edit(first_reply, 1, "/work/plain", NULL, "p");
    keep((struct kept_file){.call = 2,
                            .path = "/work/cut",
                            .before_mode = UNRECORDED_INTERRUPTED,
                            .after_mode = UNRECORDED_INTERRUPTED});
    edit(first_reply, 2, "/work/made", NULL, "m");
    expect_text(undone_with(0), "/work/.git none>unrecorded, /work/big none>unrecorded, /work/big.gz z>none "
                                "only, /work/cut unrecorded>unrecorded, /work/log b>a, /work/made m>none "
                                "only, /work/plain p>none");
}

Test(file_routes, a_change_follows_a_session_that_moved_but_not_one_that_went_into_a_part_of_its_folder)
{
    static const struct {
        const char *path;
        int64_t root;
    } changes[] = {{"/old/sub/a", 4}, {"/old/b", 4}, {"/older/c", 4}, {"/oz", 4}, {"/old/../up", 4}};
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        keep((struct kept_file){.path = changes[i].path, .after = content("n"), .root = changes[i].root});
    expect_text(reviewed("/new", NULL), "/new/../up none>n outside, /new/b none>n, /new/sub/a none>n, "
                                        "/older/c none>n outside, /oz none>n outside");
    expect_text(reviewed("/old/sub", NULL), "/old/../up none>n outside, /old/b none>n outside, /old/sub/a "
                                            "none>n, /older/c none>n outside, /oz none>n outside");
}

Test(file_routes, the_roots_have_their_links_resolved_and_none_lies_in_an_earlier_one)
{
    scratch_write("project/inner/file", "");
    scratch_write("library/file", "");
    cr_assert(symlink("library", scratch_path("link")) == 0 && symlink("loop", scratch_path("loop")) == 0);
    must(session_change_settings(the.session,
                                 pooled_json("{'directories':['%s',7,'%s','%s']}",
                                             scratch_path("project/inner"), scratch_path("loop"),
                                             scratch_path("link")),
                                 &the.err));
    AUTO_STRING_LIST struct string_list roots = files_roots(the.session, scratch_path("project"));
    cr_assert_eq(roots.count, 2);
    expect_text(roots.items[0], scratch_path("project"));
    expect_text(roots.items[1], scratch_path("library"));

    AUTO_STRING_LIST struct string_list unresolved = files_roots(the.session, scratch_path("loop"));
    expect_text(unresolved.items[0], scratch_path("loop"));

    cr_expect_eq(files_root_length(scratch_path("link"), scratch_path("library/file")),
                 (int64_t)strlen(scratch_path("library")));
    cr_expect_eq(files_root_length(scratch_path("link"), scratch_path("project/inner/file")), 0);
    cr_expect_eq(files_root_length(scratch_path("loop"), scratch_path("loop/file")), 0);
}

Test(file_routes, an_edit_is_kept_with_each_folder_that_it_will_create_or_not_at_all)
{
    const struct kept_file stray = {"unknown", 0, scratch_path("new/file"), .after = content("n")};
    expect_failure(files_keep_change(the.store, &stray, &the.err), ERR_NOT_FOUND);
    expect_text(sample_sql("SELECT count(*) FROM file_changes; SELECT count(*) FROM blobs"), "0 0");

    const struct kept_file file = {first_reply, 0, "/stet-test-none/deep/file", .after = content("n")};
    must(files_keep_change(the.store, &file, &the.err));
    expect_text(reviewed("/", NULL), "/stet-test-none none>folder, /stet-test-none/deep none>folder, "
                                     "/stet-test-none/deep/file none>n");
}

Test(file_obstacle, names_why_not_even_force_can_follow_a_route)
{
    const struct file_version file = {.mode = S_IFREG | 0644}, large = {.mode = UNRECORDED_LARGE},
                              repository = {.mode = UNRECORDED_REPOSITORY};
    const struct {
        struct file_route route;
        const char *obstacle;
    } cases[] = {
        {{"/other/a", file, file, .is_outside = true}, "it is outside the workspace"},
        {{"/.git", file, repository, .is_outside = true}, version_unrecorded_reason(UNRECORDED_REPOSITORY)},
        {{"/work/a", large, file}, version_unrecorded_reason(UNRECORDED_LARGE)},
        {{"/work/.GIT/config", file, file}, "stet never writes in .git"},
        {{"/work/.git", file, file}, "stet never writes in .git"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(files_route_obstacle(&cases[i].route), cases[i].obstacle);
    cr_expect_null(files_route_obstacle(&(struct file_route){"/work/.gitignore", file, file}));
}
