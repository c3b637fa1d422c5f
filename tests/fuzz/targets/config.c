/* The configuration and the script: each is usable or refused with its name, and an update changes only what
 * it is asked to. */
#include "config/config.h"

#include <string.h>

#include "config/jsonc.h"
#include "fuzz.h"
#include "message/message.h"
#include "provider/script/script.h"

static void require_refusal_names(const struct error *err, const char *path)
{
    require_sound_error(err);
    require_or_show(strstr(err->text, path), err->text);
}

static void load_config(const char *path)
{
    struct error err;
    struct config *config = config_load(&(struct config_flags){0}, &err);
    if (!config) {
        require_refusal_names(&err, path);
        return;
    }
    require(config->db && *config->db == '/' && config->mode < MODE_COUNT && config->context_window >= 0);
    require(config->max_turn_requests > 0 && config->max_retries >= 0 && config->stall_seconds >= 0);
    require(json_is_object(config->providers) && json_is_object(config->permissions) &&
            json_is_object(config->mcp_servers));
    require(!config->base_url || config_is_url(config->base_url));

    json_auto_t *expected = jsonc_read(path, "{}", &err);
    json_auto_t *changes = json_pack("{s:s,s:n,s:n}", "model", "another", "baseUrl", "mode");
    require_or_show(jsonc_update(path, changes, &err), err.text);
    json_object_update(expected, changes);
    json_object_del(expected, "baseUrl");
    json_object_del(expected, "mode");
    json_auto_t *updated = jsonc_read(path, "{}", &err);
    require(json_equal(updated, expected));
    config_free(config);
}

static void load_script(const char *path)
{
    struct error err;
    json_auto_t *script = script_read(path, &err);
    if (!script) {
        require_refusal_names(&err, path);
        return;
    }
    json_auto_t *places = json_object();
    json_auto_t *messages = json_array();
    for (int turn = 0; turn < 4; turn++) {
        json_array_append_new(messages, message_new(ROLE_USER, "Go on."));
        json_auto_t *reply = script_choose(
            script, &(struct model_request){.messages = messages, .is_summary = turn == 3}, places);
        require(json_is_object(reply));
        json_array_append_new(messages, message_new(ROLE_ASSISTANT, "Yes."));
    }
}

static void run(struct span input)
{
    load_script(work_write("script.json", input));
    load_config(work_write(".config/stet/config.json", input));
}

FUZZ_TARGET(config, .run = run, .quick_runs = 400)
