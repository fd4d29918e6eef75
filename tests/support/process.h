/* What this process holds, for leak checks. Windows gives handles as descriptors; otherwise, all
 * is zero where the system has no /proc. */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct process_resources {
    size_t threads;
    size_t descriptors;
    size_t resident_bytes;
} process_resources;

process_resources process_snapshot(void);

/* It has the descriptors that it had, and no more threads. */
void assert_process_holds(process_resources before);

bool process_maps(const char *path);

#endif
