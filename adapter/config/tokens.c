#include "config/tokens.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "config/keys.h"

enum { RECORD_LIMIT = 1 << 20 };

struct token_files tokens_locate(const char *config_dir, const char *url)
{
    AUTO_FREE char *stem = xasprintf("%s/tokens/%.32s", config_dir, digest_of(url, strcspn(url, "#")).hex);
    return (struct token_files){.grant = xasprintf("%s.json", stem),
                                .client = xasprintf("%s.client.json", stem),
                                .lock = xasprintf("%s.lock", stem)};
}

void tokens_free_paths(struct token_files *files)
{
    free(files->grant);
    free(files->client);
    free(files->lock);
}

static void register_secrets(const json_t *record)
{
    secret_register(json_get_string(record, "accessToken"));
    secret_register(json_get_string(record, "refreshToken"));
    secret_register(json_get_string(json_get(record, "client"), "secret"));
}

json_t *tokens_read(const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    json_auto_t *record = file_read(path, RECORD_LIMIT, &text, &ignored)
                              ? json_parse(buf_text(&text), text.length, NULL)
                              : NULL;
    register_secrets(record);
    return json_is_object(record) ? json_ref(record) : json_object();
}

bool tokens_write(const char *path, const json_t *record, struct error *err)
{
    register_secrets(record);
    return keys_write_private(path, record, err);
}

/* The lock file stays: a process that holds it would not exclude one that made it anew. */
bool tokens_remove(const struct token_files *files, struct error *err)
{
    return file_remove(files->grant, err) && file_remove(files->client, err);
}

bool tokens_try_lock(const struct token_files *files, int *fd, struct error *err)
{
    /* flock, unlike a POSIX lock, also excludes another session of this process. */
    *fd = open(files->lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd >= 0 && flock(*fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    bool is_held = errno == EWOULDBLOCK || fail_errno(err, "Cannot lock %s", files->lock);
    fd_close(fd);
    return is_held;
}

void tokens_note_secrets(const struct config *config)
{
    const char *name;
    json_t *server;
    json_object_foreach(config->mcp_servers, name, server)
        secret_register(json_get_string(json_get(server, "oauth"), "clientSecret"));

    AUTO_FREE char *folder = xasprintf("%s/tokens", config->dir);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
        if (strstr(entry->d_name, ".json"))
            json_decref(tokens_read(path));
    }
    closedir(entries);
}
