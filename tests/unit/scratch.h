/* A folder that lasts for one test. */
#pragma once

/* Creates the folder on first use. */
const char *scratch_dir(void);
/* A path inside it, valid until the test ends. */
const char *scratch_path(const char *name);
/* Writes a file inside it, with any folders on the way, and returns its path. */
const char *scratch_write(const char *name, const char *text);
/* For a suite's `.fini`. */
void scratch_remove(void);
