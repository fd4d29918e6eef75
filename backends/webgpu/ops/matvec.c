#include "ops/launch.h"

extern const ghal_blob ghal_wgsl_matvec, ghal_wgsl_quantise_input;

#define WGSL_KERNEL(name, code) \
    { name, NULL, &(code), PORTABLE_THREADS, GPUHAL_LANGUAGE_WGSL }
#define MATVEC_KERNEL(name) WGSL_KERNEL("webgpu_matvec_" #name, ghal_wgsl_matvec)
#define QUANTISE_INPUT_KERNEL WGSL_KERNEL("webgpu_quantise_input", ghal_wgsl_quantise_input)
#include "backends/common/ops/integer_matvec_rule.h"

GHAL_DEFINE_RULE(webgpu_matvec, matmul, takes_matmul, run_matmul)
