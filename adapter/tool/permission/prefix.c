#include "tool/permission/prefix.h"

#include <string.h>

#include "base/path.h"
#include "tool/permission/cmdline.h"

/* Beside the wrappers, these can run any program or code that their arguments name. */
static const char open_ended[] =
    "awk gawk mawk nawk sed tar rsync ssh scp script strace ltrace gdb lldb valgrind perf hyperfine entr fd "
    "chroot unshare nsenter bwrap pkexec runuser sg taskset chrt systemd-run at crontab tmux screen expect "
    "xvfb-run caffeinate open xdg-open osascript vi vim nvim ex ed emacs less man sqlite psql mysql pwsh "
    "powershell cmd wsl csh tcsh ash nu nix nix-shell direnv dotenv cross-env concurrently nodemon rtk "
    "launchctl "
    "pdb timeit runpy code cProfile trace ipython "
    "rm rmdir mv cp ln tee dd shred truncate install chmod chown chgrp mkfs mount kill pkill killall "
    "curl wget nc ncat socat telnet";
/* So can these, or change what a later command means. `./scripts/test` is none of them. */
static const char builtins[] = ". source alias export declare typeset local readonly set unset let read "
                               "printf test hash enable cd pushd";
/* These run the script that follows. */
static const char interpreters[] = "python pypy py node nodejs tsx ts-node ruby perl php lua luajit Rscript "
                                   "R julia java tclsh sh bash dash zsh";
static const char with_subcommands[] = "git gh glab hg jj svn npm pnpm yarn bun deno cargo rustup go make "
                                       "just task rake cmake meson bazel gradle "
                                       "gradlew mvn dotnet swift zig mix dart flutter pip pipx uv poetry pdm "
                                       "hatch pipenv pixi conda mamba bundle gem "
                                       "composer rails coverage mise docker podman kubectl helm terraform "
                                       "aws gcloud az apt apt-get brew systemctl";
/* Each of these is a program and its subcommand. */
static const char named_by_next[] =
    "npm/run npm/run-script pnpm/run yarn/run bun/run deno/task go/tool uv/pip "
    "docker/compose podman/compose git/stash git/remote git/worktree";
static const char open_subcommands[] =
    "exec run x eval shell sh bash node python config api runner console tool "
    "explore create init foreach workspace workspaces container debug "
    "rebase bisect submodule filter-branch difftool mergetool";

static bool is_plain_word(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:+@";
    return word && *word && *word != '-' && !word[strspn(word, plain)];
}

static size_t count_words(char *const *words);

static size_t after(size_t skipped, char *const *words)
{
    const size_t count = count_words(words + skipped);
    return count ? skipped + count : 0;
}

static size_t count_for_interpreter(const char *name, char *const *words)
{
    if (str_equal(words[1], "--test") && str_equal(name, "node"))
        return 2;
    return is_plain_word(words[1]) && *words[1] != '/' && strpbrk(words[1], "./") ? 2 : 0;
}

static size_t count_with_subcommand(const char *name, char *const *words)
{
    if (str_equal(name, "cmake"))
        return str_equal(words[1], "--build") ? 2 : 0;
    if (!is_plain_word(words[1]))
        return 0;
    AUTO_FREE char *pair = xasprintf("%s/%s", name, words[1]);
    if (str_equal(pair, "cargo/run"))
        return 2;
    const size_t last = str_is_listed(pair, named_by_next) ||
                                (str_is_listed(name, "gh glab aws gcloud az") && !str_equal(words[1], "api"))
                            ? 2
                            : 1;
    return is_plain_word(words[last]) && !str_is_listed(words[last], open_subcommands) ? last + 1 : 0;
}

/* How many of `words`, which end in NULL, make the prefix; 0 if none do. */
static size_t count_words(char *const *words)
{
    if (!is_plain_word(words[0]))
        return 0;
    const size_t runner = cmdline_count_runner(words);
    if (runner)
        return after(runner, words);
    AUTO_FREE char *name = xstrdup(path_name(words[0]));
    for (size_t end = strlen(name); end > 1 && strchr("0123456789.", name[end - 1]); end--)
        name[end - 1] = '\0'; /* as in python3.12 */
    if (str_is_listed(name, interpreters))
        return count_for_interpreter(name, words);
    if (cmdline_is_wrapper(name) || str_is_listed(name, open_ended) || str_is_listed(words[0], builtins))
        return 0;
    return str_is_listed(name, with_subcommands) ? count_with_subcommand(name, words) : 1;
}

char *prefix_pattern(const struct string_list *words)
{
    const size_t count = count_words(words->items);
    AUTO_BUF struct buf pattern = {0};
    for (size_t i = 0; i < count; i++)
        buf_printf(&pattern, "%s ", words->items[i]);
    return count ? xasprintf("%s*", pattern.data) : NULL;
}
