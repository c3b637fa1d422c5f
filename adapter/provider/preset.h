/* The providers that stet knows by name. */
#pragma once
#include "provider/api.h"

struct preset {
    const char *name;
    const struct api *api;     /* NULL for `script` */
    const char *base_url;      /* NULL: the user must give one */
    const char *key_variable;  /* NULL: it needs no key */
    const char *default_model; /* NULL: the user must name one */
    enum api_dialect dialect;
    bool is_local;
    bool has_plain_names;       /* no model's name starts with a vendor, as in "openai/gpt-oss-20b" */
    bool leaves_unused_key;     /* the user's own programs get its key variable, until stet uses the key */
    const char *url_variable;   /* the variable from which its own SDK takes another address, or NULL */
    const char *token_variable; /* one with a Bearer token to use in place of a key, or NULL */
    const char *root_path;      /* where the API starts, if every customer has a host of their own */
};

/* In the order in which one is picked from the keys that are set. New ones go at the end, since
 * scripts answer `stet setup` by number. Ends in a NULL name. */
extern const struct preset preset_table[];

const struct preset *preset_find(const char *name); /* in any case; NULL for NULL */
