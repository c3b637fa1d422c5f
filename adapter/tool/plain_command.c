#include "tool/plain_command.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "tool/environment.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"
static const char line_characters[] = NAME_CHARACTERS " /,:=@%";

/* Bash's builtins and keywords, which come before any program of the same name. */
static const char shell_words[] =
    ". alias bg bind break builtin caller case cd command compgen complete compopt continue coproc declare "
    "dirs "
    "disown do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts "
    "hash "
    "help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly "
    "return "
    "select set shift shopt source suspend test then time times trap true type typeset ulimit umask unalias "
    "unset until wait while";

/* With these, bash reads a file first, has functions or options, finds programs in another way, or passes on
 * a value of its own. */
static const char *const shell_variables[] = {
    "BASH", "SHELLOPTS=", "POSIXLY_CORRECT=", "EXECIGNORE=", "SSH_CLIENT=", "SSH2_CLIENT=",
    "IFS=", "PS4=",       "OPTIND=",          "OPTERR=",     "LINENO="};

static bool is_made_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

static bool instructs_shell(const char *entry)
{
    for (size_t i = 0; i < COUNT_OF(shell_variables); i++)
        if (str_starts(entry, shell_variables[i]))
            return true;
    return false;
}

/* Of two entries with one name, bash keeps the last, and most programs read the first. */
static bool repeats_name(const struct string_list *entries, size_t index)
{
    const size_t length = strcspn(entries->items[index], "=") + 1;
    for (size_t i = 0; i < index; i++)
        if (strncmp(entries->items[i], entries->items[index], length) == 0)
            return true;
    return false;
}

static bool is_passed_on(const char *entry)
{
    if (str_starts(entry, "OLDPWD="))
        return file_is_folder(entry + strlen("OLDPWD="));
    AUTO_FREE char *name = xmemdup(entry, strcspn(entry, "="));
    return !str_is_listed(name, "PWD _ PS1 PS2");
}

/* NULL also where the search comes to a folder that depends on the shell's own, or on `~`. */
static char *find_program(const char *name, const char *search_path)
{
    AUTO_FREE char *folders = xstrdup(search_path);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":")) && *folder == '/';) {
        char *candidate = path_join(folder, name);
        struct stat info;
        if (stat(candidate, &info) == 0 && !S_ISDIR(info.st_mode) && access(candidate, X_OK) == 0)
            return candidate;
        free(candidate);
    }
    return NULL;
}

/* Bash keeps the name that it is given for its folder, if that leads there. */
static const char *name_of_folder(const char *folder)
{
    const char *given = getenv("PWD");
    AUTO_FREE char *real = str_starts(given, "/") ? path_resolve(given) : NULL;
    return str_equal(real, folder) ? given : folder;
}

bool plain_command_prepare(struct plain_command *command, const char *line, const char *folder)
{
    if (!is_made_of(line, line_characters))
        return false;
    AUTO_FREE char *words = xstrdup(line);
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        if (*word)
            string_list_add(&command->words, word);
    const char *name = command->words.count ? command->words.items[0] : NULL;
    if (!name || !is_made_of(name, NAME_CHARACTERS) || str_is_listed(name, shell_words))
        return false;

    AUTO_STRING_LIST struct string_list given = environment_of_command();
    for (size_t i = 0; i < given.count; i++) {
        const char *entry = given.items[i];
        if (instructs_shell(entry) || repeats_name(&given, i))
            return false;
        if (str_starts(entry, "PATH="))
            command->program = find_program(name, entry + strlen("PATH="));
        if (is_passed_on(entry))
            string_list_add(&command->environment, entry);
    }
    if (!command->program)
        return false;
    if (!getenv("SHLVL"))
        string_list_add(&command->environment, "SHLVL=0");
    string_list_take(&command->environment, xasprintf("PWD=%s", name_of_folder(folder)));
    string_list_take(&command->environment, xasprintf("_=%s", command->program));
    return true;
}

void plain_command_free(struct plain_command *command)
{
    free(command->program);
    string_list_free(&command->words);
    string_list_free(&command->environment);
}
