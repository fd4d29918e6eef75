/* An op test sweeps many cases, so a failure says which one was running. */
#ifndef TEST_OP_CASE_H
#define TEST_OP_CASE_H

#include "conformance/harness.h"
#include "platform/numbers.h"

void begin_case(const char *format, ...) GPUHAL_PRINTF(1, 2);
/* Adds the names of the kernels that the op would run to the case's description. */
void note_kernels(fixture *f, gpuhal_op op, const void *desc);
const char *noted_kernels(void);
void fail_case(const char *format, ...) GPUHAL_PRINTF(1, 2);

#endif
