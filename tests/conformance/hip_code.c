#include "conformance/kernel_code.h"

static const char source[] =
    "struct digits { unsigned count, digit; };\n"
    "extern \"C\" __global__ void append(unsigned *words, digits s) {\n"
    "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < s.count)\n"
    "        words[i] = words[i] * 10 + s.digit;\n"
    "}\n"
    "extern \"C\" __global__ void linger() {\n"
    "    for (volatile int i = 0; i < 500000; i = i + 1) {}\n"
    "}\n"
    "extern \"C\" __global__ void advance(unsigned *position, const float *logits,\n"
    "                                   float *history, unsigned count) {\n"
    "    unsigned step = (*position)++;\n"
    "    for (unsigned i = 0; i < count; i++)\n"
    "        history[step * count + i] = logits[i];\n"
    "}\n";

bool take_hip_code(const fixture *f, gpuhal_kernel_desc *desc) {
    if (f->info->dialect != GPUHAL_DIALECT_HIP)
        return false;
    desc->language = GPUHAL_LANGUAGE_HIP;
    desc->flags = GPUHAL_KERNEL_STATIC_CODE;
    desc->code = source;
    return true;
}
