/* For the tests of settings and providers. */
#pragma once
#include "config/config.h"
#include "pool.h"
#include "seeded.h"

/* JSON written with ' for ", which spares the backslashes. The caller frees the result. */
char *requote(const char *text);
/* Whatever the order of the keys. */
void expect_same_json(const json_t *actual, const char *requoted);
void expect_to_hold(const char *text, const char *requoted_part);

/* For a suite's `.init`: an environment with a scratch home and nothing else that stet reads. */
void use_bare_environment(void);
/* Writes config.json there, and returns its path. */
const char *write_config(const char *requoted);
