#include "system.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/str.h"

struct system_faults system_faults;
static char *mounted;

int statfs(const char *file, struct statfs *buf)
{
    int (*real)(const char *, struct statfs *) = dlsym(RTLD_NEXT, "statfs");
    int result = real(file, buf);
    if (system_faults.is_on_network)
        buf->f_type = NFS_SUPER_MAGIC;
    return result;
}

int flock(int fd, int operation)
{
    if (!system_faults.has_no_locks)
        return (int)syscall(SYS_flock, fd, operation);
    errno = ENOLCK;
    return -1;
}

void system_drop_privileges(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    cr_assert_eq(syscall(SYS_capset, &header, none), 0);
}

bool system_mount_small_disk(const char *folder, int kibibytes)
{
    AUTO_FREE char *size = xasprintf("size=%dk", kibibytes);
    if (!mounted && (unshare(CLONE_NEWNS) != 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0))
        return false;
    if (mount("tmpfs", folder, "tmpfs", mounted ? MS_REMOUNT : 0, size) != 0)
        return false;
    str_assign(&mounted, folder);
    return true;
}

void system_unmount_small_disk(void)
{
    if (mounted)
        umount2(mounted, MNT_DETACH);
    str_assign(&mounted, NULL);
}
