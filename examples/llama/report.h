/* What gpuhal-llama says once it has generated. */
#ifndef LLAMA_REPORT_H
#define LLAMA_REPORT_H

#include "engine.h"

/* One JSON object on stdout, or a summary on stderr. */
gpuhal_status report(const engine *e, outcome result);

/* Says so on stderr, if that is why the reply stopped. */
void report_full_context(const engine *e);

#endif
