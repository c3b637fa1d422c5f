#include "workspace/wsl.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

/* wsl.conf can move the drives. The table then has a line such as "C:\134 /win/c 9p …". */
static char *mount_point(char drive)
{
    AUTO_BUF struct buf table = {0};
    struct error ignored;
    buf_putc(&table, '\n');
    file_read("/proc/self/mounts", 1024 * 1024, &table, &ignored);
    AUTO_FREE char *start = xasprintf("\n%c:\\134 ", drive);
    const char *line = strcasestr(table.data, start), *point = line ? line + strlen(start) : NULL;
    return point ? xmemdup(point, strcspn(point, " ")) : xasprintf("/mnt/%c", tolower((unsigned char)drive));
}

char *wsl_translate(const char *path)
{
    if (!path || *path == '/')
        return NULL;
    const char *distribution = getenv("WSL_DISTRO_NAME");
    if (!distribution && !getenv("WSL_INTEROP") && access("/proc/sys/fs/binfmt_misc/WSLInterop", F_OK) != 0)
        return NULL;
    AUTO_FREE char *slashed = xstrdup(path + (str_starts(path, "\\\\?\\") ? 4 : 0));
    for (char *at = slashed; (at = strchr(at, '\\'));)
        *at = '/';
    if (isalpha((unsigned char)slashed[0]) && str_starts(slashed + 1, ":/")) {
        AUTO_FREE char *drive = mount_point(slashed[0]);
        return path_join(drive, slashed + 3);
    }
    static const char *const hosts[] = {"wsl$", "wsl.localhost"};
    for (size_t i = 0; distribution && i < COUNT_OF(hosts); i++) {
        AUTO_FREE char *share = xasprintf("//%s/%s", hosts[i], distribution);
        size_t length = strlen(share);
        if (strncasecmp(slashed, share, length) == 0 && (!slashed[length] || slashed[length] == '/'))
            return xstrdup(slashed[length] ? slashed + length : "/");
    }
    return NULL;
}
