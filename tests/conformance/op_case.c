#include "conformance/op_case.h"

#include <stdio.h>

static char description[256];
static char kernels[256];

void begin_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description, sizeof description, format, arguments);
    va_end(arguments);
    kernels[0] = '\0';
}

void note_kernels(fixture *f, gpuhal_op op, const void *desc) {
    if (gpuhal_op_explain(f->device, op, desc, kernels, sizeof kernels) != GPUHAL_OK)
        fail_case("%s", gpuhal_last_error());
}

const char *noted_kernels(void) {
    return kernels;
}

void fail_case(const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fail_msg("%s\n  case: %s\n  kernels: %s", cause, description, kernels);
}
