/* Temporary files. Any failure fails the test. */
#ifndef TEST_SCRATCH_H
#define TEST_SCRATCH_H

#include <gpuhal/base.h>

typedef struct test_path {
    char text[1024];
} test_path;

/* A path in a temporary folder of this process's own, which is removed at exit. */
test_path scratch_path(const char *format, ...) GPUHAL_PRINTF(1, 2);
/* A new, empty folder there. */
test_path fresh_folder(void);

void save_bytes(const char *path, const void *data, size_t size);
/* Writes root/name, and makes the folders between. */
void save_text(const char *root, const char *name, const char *text);

#endif
