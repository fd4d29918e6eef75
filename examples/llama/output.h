/* Writing out what the model made. */
#ifndef LLAMA_OUTPUT_H
#define LLAMA_OUTPUT_H

#include "engine.h"
#include "text/printer.h"

/* The token that follows e->reply, as text or else as its id. */
void print_token(const engine *e, printer *out, int32_t id);

/* Writes e->logits, little-endian. */
gpuhal_status write_logits(const engine *e, const char *path);
/* The same, after fetching those that the last stage has now. */
gpuhal_status fetch_and_write_logits(const engine *e, const stage *last, const char *path);

#endif
