#include "tool/permission/here_document.h"

#include "base/str.h"

#ifdef __APPLE__
/* The bash 3.2 of macOS looks for the end of a substitution without knowing of here-documents. */
static const char misread_in_substitution[] = "\1\177()'\"`#\\";
#else
static const char misread_in_substitution[] = "\1\177"; /* bash's own escapes */
#endif

bool here_document_is_quoted(struct span word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return word.length > 2 && strchr("'\"", *word.start) && word.start[word.length - 1] == *word.start &&
           strspn(word.start + 1, plain) == word.length - 2;
}

const char *here_document_read(const char *lines, struct span word, struct span *body)
{
    const size_t length = word.length - 2;
    const char *line = lines;
    while (strncmp(line, word.start + 1, length) != 0) {
        const char *end = strchr(line, '\n');
        if (!end)
            return NULL;
        line = end + 1;
    }
    *body = (struct span){lines, (size_t)(line - lines)};
    /* To bash, `EOF)` can end it too. */
    return line[length] == '\n' || !line[length] ? line + length : NULL;
}

const char *here_document_read_substitution(const char *at, struct span *text)
{
    static const char opening[] = "$(cat <<";
    if (!str_starts(at, opening))
        return NULL;
    at += strlen(opening);
    at += strspn(at, " ");
    const struct span word = {at, strcspn(at, "\n")};
    const char *end = at[word.length] && here_document_is_quoted(word)
                          ? here_document_read(at + word.length + 1, word, text)
                          : NULL;
    /* Before 5.2, bash joins a line that ends in a backslash to the next, which can make a delimiter of them.
     */
    if (!end || strcspn(text->start, misread_in_substitution) < text->length ||
        memmem(text->start, text->length, "\\\n", 2))
        return NULL;
    while (text->length && text->start[text->length - 1] == '\n')
        text->length--;
    end += strspn(end, " \t\n");
    return *end == ')' ? end : NULL;
}
