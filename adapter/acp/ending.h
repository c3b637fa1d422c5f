/* When a server stops.
 *
 * Input that ends right behind its last request was piped in, and gets all of its answers however long they
 * take. Input that ends later means that the editor has left: turns go on only while the model keeps talking,
 * and two seconds of silence cancel them. A signal, or an editor that no longer reads, cancels them at once.
 */
#pragma once
#include "acp/server.h"

struct ending *ending_new(struct server *server);
void ending_free(struct ending *ending);

void ending_note_input(struct ending *ending);
void ending_note_progress(struct ending *ending);
void ending_input_ended(struct ending *ending);
/* Looks again whether all is done. */
void ending_check(struct ending *ending);
