/* Here-documents whose delimiter is quoted, so that a shell takes their lines as they are. Only forms that
 * all shells read alike are found. */
#pragma once
#include "base/span.h"

/* Whether a word, as it is written after `<<`, is such a delimiter. */
bool here_document_is_quoted(struct span word);

/* `lines` follows the line that has `word`. Returns the end of the delimiter's line, or NULL if in doubt. */
const char *here_document_read(const char *lines, struct span word, struct span *body);

/* For `$(cat <<'EOF'`, a body, `EOF` and `)`, each on its own line. Returns the position of that parenthesis,
 * with what the whole stands for in `text`; or NULL. */
const char *here_document_read_substitution(const char *at, struct span *text);
