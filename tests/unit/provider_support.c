#include "provider_support.h"

#include <criterion/criterion.h>
#include <string.h>

#include "scratch.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): not every system declares it */

char *requote(const char *text)
{
    char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

void expect_same_json(const json_t *actual, const char *requoted)
{
    json_t *expected = pooled_json("%s", requoted);
    AUTO_FREE char *text = actual ? json_encode(actual) : xstrdup("nothing");
    cr_expect(json_equal(actual, expected), "expected %s\n but got %s", requoted, text);
}

void expect_to_hold(const char *text, const char *requoted_part)
{
    AUTO_FREE char *part = requote(requoted_part);
    cr_expect(text && strstr(text, part), "%s\n lacks %s", text, part);
}

void use_bare_environment(void)
{
    json_auto_t *names = json_array();
    for (char **entry = environ; *entry; entry++)
        if (str_starts(*entry, "STET_") || str_starts(*entry, "XDG_") || strstr(*entry, "_API_KEY=") ||
            str_starts(*entry, "ANTHROPIC_") || str_starts(*entry, "OPENAI_") || str_starts(*entry, "AWS_") ||
            str_starts(*entry, "AZURE_"))
            json_array_append_new(names, json_textn(*entry, strcspn(*entry, "=")));
    json_each(names, i, name)
        unsetenv(json_string_value(name));
    setenv("HOME", scratch_dir(), 1);
}

const char *write_config(const char *requoted)
{
    AUTO_FREE char *text = requote(requoted);
    return scratch_write(".config/stet/config.json", text);
}
