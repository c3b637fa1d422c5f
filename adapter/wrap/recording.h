/* From the recorder to the store. Output to the editor is held until the drafts behind it are written. In a
 * turn the runner holds the lock and asks for the save; what the agent says between turns is locked and saved
 * here. */
#pragma once
#include "wrap/native/holding.h"
#include "wrap/recorder.h"

struct recording *recording_new(struct link *link);
void recording_free(struct recording *recording);
struct recorder *recording_recorder(const struct recording *recording);

/* Whether what the agent says now can be recorded. Between turns it begins a recording that ends by itself.
 */
bool recording_is_ready(struct recording *recording);
bool recording_is_late(const struct recording *recording); /* such a one is going on */
/* The JSON-RPC error of a draft that could not be written, or NULL. */
const json_t *recording_failure(const struct recording *recording);
/* The draft's release. */
void recording_show(struct recording *recording, const struct error *err);

/* Saves what was said. `holding` is what the agent's session holds once that is added. */
bool recording_save(struct recording *recording, const char *stop_reason, const json_t *counts,
                    struct holding holding, struct error *err);
/* The same for a recording between turns, if there is one, which then ends unless the store is busy. */
bool recording_save_late(struct recording *recording, struct error *err);
/* Ends it after a save has failed. What was not saved stays in drafts, which whoever locks the session next
 * commits. */
void recording_abandon(struct recording *recording);

void recording_note_title(struct recording *recording, json_t *update);
void recording_note_usage(struct recording *recording, const json_t *update);
/* For a session of the agent's that has just been opened: starts from the stored usage, or from none. */
void recording_restart(struct recording *recording, const json_t *usage);
void recording_show_usage(const struct recording *recording);
