/* The times of a `struct stat`, each as a `struct timespec`. */
#pragma once
#include <sys/stat.h>

#ifdef __APPLE__
#define FILE_MTIME(info) ((info).st_mtimespec)
#define FILE_CTIME(info) ((info).st_ctimespec)
#else
#define FILE_MTIME(info) ((info).st_mtim)
#define FILE_CTIME(info) ((info).st_ctim)
#endif
