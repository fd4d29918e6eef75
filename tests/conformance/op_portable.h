/* For --against-portable, which runs each op sweep twice from one seed: first on a device whose
 * tuned kernels are off, keeping its results, and then on the device itself, which must match them.
 */
#ifndef TEST_OP_PORTABLE_H
#define TEST_OP_PORTABLE_H

#include "conformance/op_tensor.h"

typedef struct portable_baseline {
    fixture fixture;
    struct kept_result *oldest, *newest; /* those not yet compared */
    int tuned_results;                   /* how many compared ones a tuned kernel gave */
    bool met_expected_isa;               /* a matmul of GPUHAL_TEST_EXPECTED_ISA gave one */
} portable_baseline;

gpuhal_status portable_baseline_open(portable_baseline *baseline, const char *id);
void portable_baseline_close(portable_baseline *baseline);
void portable_baseline_forget(portable_baseline *baseline);

/* Keeps the values of a tensor of the baseline's, and returns NULL. For any other, it returns those
 * that the baseline kept at this point of the test. */
const double *portable_baseline_exchange(portable_baseline *baseline, const tensor *t);

/* Prints what was compared. False if the kernels under test never ran. */
bool portable_baseline_report(const portable_baseline *baseline);

#endif
