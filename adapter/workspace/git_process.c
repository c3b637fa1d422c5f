#include "workspace/git_process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/string_list.h"

static void become_git(const char *program, const char *folder, const char *const *words, int in, int out)
{
    static const char *const redirections[] = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
                                               "GIT_LITERAL_PATHSPECS"};
    for (size_t i = 0; i < COUNT_OF(redirections); i++)
        unsetenv(redirections[i]);
    /* A partial clone would fetch a missing object, through whatever its configuration names. */
    setenv("GIT_ALLOW_PROTOCOL", "", 1);
    setenv("GIT_NO_LAZY_FETCH", "1", 1);
    setenv("GIT_OPTIONAL_LOCKS", "0", 1);
    const char *const start[] = {program, "-c", "core.fsmonitor=false", "--no-replace-objects", "-C", folder};
    struct string_list argv = {0};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        string_list_add(&argv, start[i]);
    for (; *words; words++)
        string_list_add(&argv, *words);
    if (dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0)
        execv(program, argv.items);
    _exit(127);
}

struct git_process git_process_start(const char *program, const char *folder, const char *const *words)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    pid_t pid = -1;
    if (pipe(in) == 0 && pipe(out) == 0) {
        fcntl(in[1], F_SETFD, FD_CLOEXEC);
        fcntl(out[0], F_SETFD, FD_CLOEXEC);
        pid = fork();
    }
    if (pid == 0)
        become_git(program, folder, words, in[0], out[1]);
    fd_close(&in[0]);
    fd_close(&out[1]);
    if (pid > 0)
        return (struct git_process){pid, in[1], fdopen(out[0], "r")};
    fd_close(&in[1]);
    fd_close(&out[0]);
    return (struct git_process){0};
}

void git_process_stop(struct git_process *process)
{
    if (!process->out)
        return;
    close(process->in);
    fclose(process->out);
    waitpid(process->pid, NULL, 0);
    process->out = NULL;
}
