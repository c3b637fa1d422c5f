#include "workspace/sandbox/kernel.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/nsfs.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"

/* Landlock's numbers, spelled out because the kernel that runs stet may be newer than the headers. */
enum {
    CALL_CREATE_RULESET = 444,
    CALL_ADD_RULE = 445,
    CALL_RESTRICT_SELF = 446,
    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,

    RIGHT_WRITE_FILE = 1 << 1,
    RIGHTS_REMOVE_AND_MAKE = 0x1ff << 4,
    RIGHT_REFER = 1 << 13,
    RIGHT_RESOLVE_UNIX = 1 << 16,
    VERSION_WITH_REFER = 2, /* before it, Landlock refused every rename into another folder */
    VERSION_WITH_RESOLVE_UNIX = 9,
};

struct landlock_folder {
    uint64_t rights;
    int32_t fd;
} __attribute__((packed));

/* A read-only mount stops neither a write to a FIFO nor a connection to a socket. */
bool kernel_restrict_files(char *const *folders, bool *guards_sockets, struct error *err)
{
    const long version = syscall(CALL_CREATE_RULESET, NULL, 0, ASK_VERSION);
    *guards_sockets = version >= VERSION_WITH_RESOLVE_UNIX;
    if (version < VERSION_WITH_REFER)
        return true;
    const uint64_t writing = RIGHT_WRITE_FILE | RIGHTS_REMOVE_AND_MAKE | RIGHT_REFER,
                   handled = writing | (*guards_sockets ? RIGHT_RESOLVE_UNIX : 0);
    CLEANUP(fd_close) int ruleset = (int)syscall(CALL_CREATE_RULESET, &handled, sizeof handled, 0);
    for (; ruleset >= 0 && *folders; folders++) {
        CLEANUP(fd_close) int fd = open(*folders, O_PATH | O_CLOEXEC);
        if (fd < 0 || syscall(CALL_ADD_RULE, ruleset, RULE_PATH_BENEATH,
                              &(struct landlock_folder){writing, fd}, 0) != 0)
            return fail_errno(err, "Cannot make %s writable", *folders);
    }
    return (ruleset >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            syscall(CALL_RESTRICT_SELF, ruleset, 0) == 0) ||
           fail_errno(err, "Cannot apply Landlock");
}

#ifdef __x86_64__
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define RETURN_IF(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), RETURN(action)
#define RETURN_UNLESS(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), RETURN(action)

static bool add_filter(struct sock_filter *code, size_t length)
{
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){(unsigned short)length, code}) ==
           0;
}

/* The kernel runs every filter, and takes the strictest answer. None touches sendto, without which Python's
 * asyncio hangs. */
bool kernel_filter_calls(bool allows_unix_sockets, struct error *err)
{
    enum { FIRST_X32_CALL = 0x40000000, SOCKET_TYPE_MASK = 0xf };
    const uint32_t allow = SECCOMP_RET_ALLOW, refuse = SECCOMP_RET_ERRNO | EACCES,
                   lack = SECCOMP_RET_ERRNO | ENOSYS, if_unix = allows_unix_sockets ? allow : refuse;
    /* Another architecture numbers its calls otherwise, and io_uring makes sockets without any. */
    struct sock_filter calls[] = {
        LOAD(arch),
        RETURN_UNLESS(NATIVE_ARCHITECTURE, SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_X32_CALL, 0, 1),
        RETURN(lack),
        RETURN_IF(SYS_io_uring_setup, lack),
        RETURN_IF(SYS_keyctl, lack),
        RETURN_IF(SYS_add_key, lack),
        RETURN_IF(SYS_request_key, lack),
        RETURN(allow),
    };
    /* Some families, such as a virtual machine's vsock, pay no heed to namespaces. */
    struct sock_filter sockets[] = {
        LOAD(nr),
        RETURN_UNLESS(SYS_socket, allow),
        LOAD(args[0]),
        RETURN_IF(AF_INET, allow),
        RETURN_IF(AF_INET6, allow),
        RETURN_IF(AF_NETLINK, allow),
        RETURN_IF(AF_UNIX, if_unix),
        RETURN(refuse),
    };
    /* One of a pair of datagram sockets can still send to any path. */
    struct sock_filter pairs[] = {
        LOAD(nr),
        RETURN_UNLESS(SYS_socketpair, allow),
        LOAD(args[1]),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, SOCKET_TYPE_MASK),
        RETURN_IF(SOCK_STREAM, allow),
        RETURN_IF(SOCK_SEQPACKET, allow),
        RETURN(if_unix),
    };
    return (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && add_filter(calls, COUNT_OF(calls)) &&
            add_filter(sockets, COUNT_OF(sockets)) && add_filter(pairs, COUNT_OF(pairs))) ||
           fail_errno(err, "Cannot apply seccomp");
}

bool kernel_join_network(int fd, struct error *err)
{
    CLEANUP(fd_close) int owner = ioctl(fd, NS_GET_USERNS);
    return (owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 && setns(fd, CLONE_NEWNET) == 0) ||
           fail_errno(err, "Cannot enter the sandbox's network");
}

void kernel_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
}

#else

static bool lack(struct error *err)
{
    return fail(err, ERR_INVALID, "It needs Linux on x86-64 or ARM64.");
}

bool kernel_restrict_files(char *const *folders, bool *guards_sockets, struct error *err)
{
    (void)folders;
    *guards_sockets = false;
    return lack(err);
}

bool kernel_filter_calls(bool allows_unix_sockets, struct error *err)
{
    (void)allows_unix_sockets;
    return lack(err);
}

bool kernel_join_network(int fd, struct error *err)
{
    (void)fd;
    return lack(err);
}

void kernel_adopt_orphans(void)
{
}

#endif

int kernel_confine_main(char **argv)
{
    char **command = argv;
    while (*command && !str_equal(*command, "--"))
        command++;
    struct error err;
    bool guards_sockets;
    error_set(&err, ERR_INVALID, KERNEL_CONFINE_WORD " is for stet's own use.");
    if (command[0] && command[1]) {
        *command++ = NULL;
        close(KERNEL_PROGRAM_FD);
        if (kernel_restrict_files(argv, &guards_sockets, &err) && kernel_filter_calls(guards_sockets, &err)) {
            execv(command[0], command);
            error_set_errno(&err, "Cannot start %s", command[0]);
        }
    }
    fprintf(stderr, "stet: %s\n", err.text);
    return KERNEL_NOT_RUN;
}
