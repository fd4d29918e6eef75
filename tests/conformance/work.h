/* Work for the HAL's suites to queue: a kernel whose result shows the order that it ran in. */
#ifndef CONFORMANCE_WORK_H
#define CONFORMANCE_WORK_H

#include "conformance/harness.h"

/* Appends a decimal digit to each of a binding's first `count` words. */
typedef struct append_scalars {
    uint32_t count;
    uint32_t digit;
} append_scalars;

/* Skips the test on a device whose language these suites lack. */
gpuhal_kernel_desc append_desc(const fixture *f);
gpuhal_kernel *append_kernel(fixture *f);
/* Makes no assertion, so any thread can call it. */
gpuhal_status append_digit(gpuhal_queue *queue, gpuhal_kernel *kernel, guarded words,
                           uint32_t digit);

/* Binds a position, logits and a history, and takes a count: one thread files that many logits
 * under the position, then advances it. */
gpuhal_kernel *advance_kernel(fixture *f);

guarded zeroed_words(fixture *f, uint32_t count);
/* Reads them through the fixture's queue. */
void assert_words(fixture *f, guarded words, uint32_t expected);

#endif
