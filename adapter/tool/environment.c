#include "tool/environment.h"

#include <string.h>

#include "base/secret.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): not every unistd.h has it */

/* Git takes `true` as an editor that accepts the message it proposes, which `commit --amend` and `rebase
 * --continue` need. Any other program should say that it could not edit. A name alone is removed. */
/* clang-format off */
static const char *const settings[] = {
    "STET_API_KEY", "GIT_SEQUENCE_EDITOR", "SSH_ASKPASS", "SUDO_ASKPASS",
    "GIT_EDITOR=true", "EDITOR=false", "VISUAL=false", "HGEDITOR=false", "JJ_EDITOR=false", "SVN_EDITOR=false",
    "KUBE_EDITOR=false", "GH_EDITOR=false", "SUDO_EDITOR=false",
    "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "GH_PAGER=cat",
    "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never", "GH_PROMPT_DISABLED=1",
    "DEBIAN_FRONTEND=noninteractive"};
/* clang-format on */

static bool is_overridden(const char *entry)
{
    size_t length = strcspn(entry, "=");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcspn(settings[i], "=") == length && strncmp(settings[i], entry, length) == 0)
            return true;
    return false;
}

static void add_values(struct string_list *list)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strchr(settings[i], '='))
            string_list_add(list, settings[i]);
}

struct string_list environment_of_command(void)
{
    struct string_list entries = {0};
    for (char **entry = environ; *entry; entry++)
        if (!secret_is_in_variable(*entry) && !is_overridden(*entry))
            string_list_add(&entries, *entry);
    add_values(&entries);
    return entries;
}

static void add_removal(struct string_list *words, const char *entry)
{
    string_list_add(words, "-u");
    string_list_take(words, xmemdup(entry, strcspn(entry, "=")));
}

/* The editor's environment is likely to hold the same keys as stet's. */
struct string_list environment_as_command(void)
{
    struct string_list words = {0};
    string_list_add(&words, "env");
    add_removal(&words, settings[0]);
    for (char **entry = environ; *entry; entry++)
        if (secret_is_in_variable(*entry) && !is_overridden(*entry))
            add_removal(&words, *entry);
    for (size_t i = 1; !strchr(settings[i], '='); i++)
        add_removal(&words, settings[i]);
    add_values(&words);
    return words;
}
