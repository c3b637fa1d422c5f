/* The history as plain text, for people and for models. */
#pragma once
#include "message/message.h"
#include "session/session.h"

/* The start of a message, on one line. */
void history_text_excerpt(struct buf *out, const json_t *message);
/* A message with its speaker and its calls, with the middle left out past `limit` bytes. Appends nothing for
 * one that is hidden from models. */
void history_text_message(struct buf *out, const json_t *message, size_t limit);
/* `text`, with the middle left out past `limit` bytes. */
void history_text_clip(struct buf *out, const char *text, size_t length, size_t limit);
/* The latest turns and other changes, one a line, each with the revision that brings it back. */
bool history_text_turns(struct buf *out, struct session *session, struct error *err);
