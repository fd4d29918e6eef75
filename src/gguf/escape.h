/* A file's names in messages. */
#ifndef GHAL_GGUF_ESCAPE_H
#define GHAL_GGUF_ESCAPE_H

#include <gpuhal/gguf.h>

/* A name escaped and cut to fit a message: printf("%s", ghal_quote(tensor->name).text). */
typedef struct ghal_quoted {
    char text[200];
} ghal_quoted;

ghal_quoted ghal_quote(gpuhal_string name);

#endif
