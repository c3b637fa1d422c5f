/* The agent's loop. The functions that take `self` are those of struct engine, and `self` is the
 * conversation.
 */
#pragma once
#include "agent/parts.h"

struct loop *loop_new(const struct conversation *c);
void loop_free(struct loop *loop);
bool loop_is_compacting(const struct loop *loop);
json_t *loop_unsaved_reply(const struct loop *loop);

bool loop_begin(void *self, struct error *err);
void loop_rewound(void *self);
bool loop_prepare(void *self, const struct prompt *prompt, struct intake *intake, struct error *err);
void loop_run(void *self, const struct prompt *prompt, const json_t *stored);
bool loop_save(void *self, struct outcome *outcome, struct error *err);
void loop_end(void *self);
void loop_cancel(void *self, const json_t *rpc_params);
void loop_pause(void *self, bool paused);
void loop_show(void *self, const struct error *err);
