/* For the op tests that need a particular sort of device. */
#ifndef TEST_OP_DEVICE_H
#define TEST_OP_DEVICE_H

#include "conformance/harness.h"

/* Skips a test that would take too long anywhere else. */
void require_gpu(const fixture *f);

/* Skips a test of long rows on an emulated GPU, and on the mock, whose kernels are the CPU's. */
void require_speed(const fixture *f);

/* A mock whose bindings are so small that most weights need several segments. It stands in for the
 * fixture's device and queue until the test ends. Skips the test unless the device is the mock. */
void use_small_bindings(fixture *f, uint64_t size);

#endif
