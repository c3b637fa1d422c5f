/* An editor on Windows that starts stet inside WSL may name folders as Windows does. */
#pragma once

/* What WSL calls `C:\work`, or `\\wsl$\Ubuntu\home\me` of this distribution. NULL for any other path, and
 * outside WSL. The caller frees it. */
char *wsl_translate(const char *path);
