#include "fence.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/curl_loader.h"
#include "base/file.h"
#include "base/http.h"
#include "fuzz.h"

static const char *inside;
static struct held_request {
    bool is_wanted;
    char *url;
    const struct http_events *events;
    void *ctx;
    const char *location;
} held;

void fence_raise(const char *folder)
{
    inside = folder;
}

void fence_lower(void)
{
    inside = NULL;
    held.is_wanted = false;
}

/* The text of a path is enough, since nothing makes links in the folder. */
static bool is_allowed(const char *path)
{
    if (!inside || (str_starts(path, inside) && strchr("/", path[strlen(inside)]) && !strstr(path, "/..")))
        return true;
    errno = ENOENT;
    return false;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FENCED(type, name, refusal, parameters, arguments)                                                   \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters                                                                            \
    {                                                                                                        \
        return is_allowed(path) ? __real_##name arguments : refusal;                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FENCED(int, access, -1, (const char *path, int mode), (path, mode))
FENCED(int, lstat, -1, (const char *path, struct stat *info), (path, info))
FENCED(int, mkdir, -1, (const char *path, mode_t mode), (path, mode))
FENCED(ssize_t, readlink, -1, (const char *path, char *target, size_t size), (path, target, size))
FENCED(char *, realpath, NULL, (const char *path, char *resolved), (path, resolved))
FENCED(int, scandir, -1, (const char *path, struct dirent ***list, void *keep, void *order),
       (path, list, keep, order))
FENCED(int, stat, -1, (const char *path, struct stat *info), (path, info))
FENCED(int, unlink, -1, (const char *path), (path))

int __real_rename(const char *from, const char *to);
int __wrap_rename(const char *from, const char *to)
{
    return is_allowed(from) && is_allowed(to) ? __real_rename(from, to) : -1;
}

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return is_allowed(path) ? __real_open(path, flags, mode) : -1;
}

struct child *__wrap_child_start(struct ev_loop *loop, const struct child_options *options,
                                 struct child_pipes *pipes, child_exit_fn *exited, void *ctx,
                                 struct error *err)
{
    (void)loop, (void)options, (void)exited, (void)ctx;
    *pipes = (struct child_pipes){-1, -1, -1};
    error_set(err, ERR_SYSTEM, "A fuzz target starts no process.");
    return NULL;
}

bool __wrap_libcurl_load(struct error *err)
{
    return held.is_wanted || fail(err, ERR_INVALID, "A fuzz target makes no connection.");
}

bool __real_libcurl_load(struct error *err);
void fence_hold_requests(void)
{
    struct error err;
    require_or_show(libcurl.url || __real_libcurl_load(&err), err.text);
    libcurl = (struct libcurl){.free = libcurl.free,
                               .url = libcurl.url,
                               .url_set = libcurl.url_set,
                               .url_get = libcurl.url_get,
                               .url_cleanup = libcurl.url_cleanup,
                               .easy_escape = libcurl.easy_escape,
                               .easy_unescape = libcurl.easy_unescape};
    held.is_wanted = true;
}

__typeof__(http_start) __real_http_start;
struct http_call *__wrap_http_start(struct http *http, const struct http_request *request,
                                    const struct http_events *events, void *ctx)
{
    if (!held.is_wanted)
        return __real_http_start(http, request, events, ctx);
    require(!held.url);
    held = (struct held_request){true, xstrdup(request->url), events, ctx, NULL};
    return (struct http_call *)&held;
}

__typeof__(http_header) __real_http_header;
const char *__wrap_http_header(const struct http_call *call, const char *name)
{
    if (!held.is_wanted)
        return __real_http_header(call, name);
    return str_equal(name, "Location") ? held.location : NULL;
}

__typeof__(http_abort) __real_http_abort;
void __wrap_http_abort(struct http_call *call)
{
    if (held.is_wanted)
        str_assign(&held.url, NULL);
    else
        __real_http_abort(call);
}

const char *fence_requested_url(void)
{
    return held.url;
}

void fence_answer(int status, const char *location, const char *body)
{
    str_assign(&held.url, NULL);
    held.location = location;
    held.events->head(held.ctx, status);
    held.events->data(held.ctx, body, strlen(body));
    held.events->done(held.ctx, NULL);
}

void fence_prove(const char *folder, const char *outside)
{
    struct error err;
    AUTO_BUF struct buf text = {0};
    require_or_show(file_replace(outside, "", 0, 0600, &err) && file_read(outside, 1, &text, &err), err.text);
    fence_raise(folder);
    require(!file_read(outside, 1, &text, &err) && !file_replace(outside, "", 0, 0600, &err));
    fence_lower();
    const struct child_options harmless = {.argv = (const char *const[]){"true", NULL}};
    require(!child_start(EV_DEFAULT, &harmless, &(struct child_pipes){0}, NULL, NULL, &err));
    require(!libcurl_load(&err));
}
