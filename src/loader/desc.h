/* A load's descriptor, as a model and a plan both take it. */
#ifndef GHAL_LOADER_DESC_H
#define GHAL_LOADER_DESC_H

#include <gpuhal/loader.h>

/* Checks the descriptor, and opens or retains its file. */
gpuhal_status ghal_load_open_file(const gpuhal_context *context, const gpuhal_load_desc *desc,
                                  gpuhal_gguf **file);

#endif
