/* Settings: flags win over the environment, which wins over the configuration file. */
#pragma once
#include "base/json.h"
#include "base/string_list.h"

enum mode { MODE_ASK, MODE_EDIT, MODE_PLAN, MODE_AUTO, MODE_SANDBOX, MODE_COUNT };

const char *mode_name(enum mode mode);
bool mode_parse(const char *name, enum mode *mode); /* in any case; false for NULL */

/* The text of each flag, or NULL. It must outlive the configuration. */
struct config_flags {
    const char *db, *provider, *base_url, *model, *context_window, *mode, *script, *log, *effort;
};

struct config {
    struct config_flags flags;
    char *dir;       /* $XDG_CONFIG_HOME/stet */
    char *file;      /* config.json in it, which need not exist */
    char *cache_dir; /* $XDG_CACHE_HOME/stet */
    char *db;
    char *provider, *base_url, *model, *effort, *script; /* NULL when unset */
    int64_t context_window;                              /* 0 when unset */
    bool model_outranks_provider; /* it comes from a stronger source than the provider and its address */
    bool window_is_from_file;
    enum mode mode;
    bool auto_import; /* other agents' new sessions, before a list or a search */
    bool snapshots;   /* records what commands change, for undo */
    bool backup;      /* keeps a daily one beside the store */
    int64_t max_turn_requests;
    int64_t max_retries;
    double stall_seconds; /* 0: no limit */
    /* Checked against schema/config.schema.json, and never NULL. */
    json_t *providers;   /* {name: {...}} */
    json_t *permissions; /* {allow?: [rule], deny?: [rule]} */
    json_t *added_rules; /* the same, of those that flags gave; may be NULL */
    json_t *sandbox;     /* {writable?: [path], readable?: [glob]}; the exception: NULL if it is turned off */
    json_t *mcp_servers; /* {name: {command, args?, env?: {}} or {url, headers?: {}}} */
};

/* Also sets the log level. A mistake is named by its flag, its variable, or its line and key. */
struct config *config_load(const struct config_flags *flags, struct error *err);
/* Reads the files again in place, as after `stet setup`. On failure nothing changes. */
bool config_reload(struct config *config, struct error *err);
/* Adds the rules of --allow or --deny to the list of that name, also for after a reload. */
bool config_add_rules(struct config *config, const char *list, const struct string_list *rules,
                      struct error *err);
void config_free(struct config *config); /* accepts NULL */

/* For values that people type or paste. */
bool config_is_url(const char *text);
