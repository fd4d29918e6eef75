/* Keys by which a file asks for arithmetic that this engine lacks. */
#ifndef LLAMA_VARIANTS_H
#define LLAMA_VARIANTS_H

#include "config.h"

/* Refuses, by name, each that is present and not at its neutral value. `c` has its architecture
 * and its head size. */
gpuhal_status variants_check(const gpuhal_gguf *file, const config *c);

#endif
