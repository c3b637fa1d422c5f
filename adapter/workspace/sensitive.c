#include "workspace/sensitive.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"

/* A pattern is in lower case, with at most one star, at its start or its end. This is much quicker than
 * fnmatch, and a sandbox asks about every name in the workspace. Some file systems ignore case, so `.ENV` may
 * open `.env`. */
static bool matches_any(const char *const *patterns, const char *name)
{
    const size_t length = strlen(name);
    const int first = tolower((unsigned char)*name);
    for (; *patterns; patterns++) {
        const char *pattern = *patterns;
        if (*pattern != '*' && *pattern != first)
            continue;
        const size_t fixed = strlen(pattern) - 1;
        if (*pattern == '*'         ? length >= fixed && strcasecmp(name + length - fixed, pattern + 1) == 0
            : pattern[fixed] == '*' ? strncasecmp(name, pattern, fixed) == 0
                                    : strcasecmp(name, pattern) == 0)
            return true;
    }
    return false;
}

bool sensitive_is_folder_name(const char *name)
{
    static const char *const folders[] = {".git", ".ssh", ".gnupg", ".aws", ".kube", NULL};
    return *name == '.' && matches_any(folders, name);
}

bool sensitive_name_in(const char *path)
{
    /* clang-format off */
    static const char *const files[] = {
        ".env", ".env.*", ".env~", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials",
        "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
        "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
        "credentials", "credentials.json", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", NULL};
    /* clang-format on */
    static const char *const harmless[] = {"*.example", "*.sample", "*.template", "*.pub", NULL};

    AUTO_FREE char *names = xstrdup(path);
    const char *last = "";
    for (char *rest = names; rest;) {
        last = strsep(&rest, "/");
        if (sensitive_is_folder_name(last))
            return true;
    }
    return matches_any(files, last) && !matches_any(harmless, last);
}
