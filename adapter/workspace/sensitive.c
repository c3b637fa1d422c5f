#include "workspace/sensitive.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"

static bool matches_any(const char *const *patterns, const char *name)
{
    /* Some file systems ignore case, so `.ENV` may open `.env`. */
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool sensitive_name_in(const char *path)
{
    static const char *const folders[] = {".git", ".ssh", ".gnupg", ".aws", ".kube", NULL};
    /* clang-format off */
    static const char *const files[] = {
        ".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials",
        "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
        "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
        "credentials", "credentials.json", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", NULL};
    /* clang-format on */
    static const char *const harmless[] = {"*.example", "*.sample", "*.template", "*.pub", NULL};

    AUTO_FREE char *names = xstrdup(path);
    const char *last = "";
    for (char *rest = names; rest;) {
        last = strsep(&rest, "/");
        if (matches_any(folders, last))
            return true;
    }
    return matches_any(files, last) && !matches_any(harmless, last);
}
