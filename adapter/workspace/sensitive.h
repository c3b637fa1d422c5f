/* The names of files and folders that usually hold secrets, or that can make a program run code. */
#pragma once
#include <stdbool.h>

/* Judges by the spelling of `path` alone. */
bool sensitive_name_in(const char *path);
/* Whether all that a folder of this name holds is such a file. */
bool sensitive_is_folder_name(const char *name);
