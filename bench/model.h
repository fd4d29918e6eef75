#ifndef BENCH_MODEL_H
#define BENCH_MODEL_H

#include "session.h"

#include <gpuhal/loader.h>

/* gpuhal-bench matvec --model: loads a file, then times and checks a matvec over each of its
 * matrices. Returns the exit status. */
int bench_model(const session_options *options, const gpuhal_load_desc *load, bool precise);

#endif
