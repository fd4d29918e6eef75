/* ggml's library, opened at run time to compare with. */
#ifndef BENCH_GGML_H
#define BENCH_GGML_H

#include <gpuhal/types.h>

/* An entry for a cli_option table. */
#define GGML_OPTION(target) \
    { "--ggml", "FILE", "a libggml-base library to compare with", .text = (target) }

/* A NULL `path` gives a NULL library, which has no functions. */
gpuhal_status ggml_library_open(const char *path, void **library);
void ggml_library_close(void *library);

/* Sets the function pointer at `function`, and returns whether it is not NULL. */
bool ggml_library_find(void *library, const char *name, void *function);

typedef void (*ggml_decoder)(const void *blocks, float *values, int64_t count);

/* NULL for a float type, and for one that the library lacks. */
ggml_decoder ggml_library_decoder(void *library, gpuhal_type type);

#endif
