/* For --against-portable, which runs each op sweep twice from one seed: first on a device whose
 * tuned kernels are off, keeping its results, and then on the device itself, which must match them.
 */
#ifndef TEST_OP_PORTABLE_H
#define TEST_OP_PORTABLE_H

#include "conformance/op_tensor.h"

typedef struct portable_twin {
    fixture fixture;
    struct kept_result *oldest, *newest; /* those not yet compared */
    int tuned_results;                   /* how many compared ones a tuned kernel gave */
    bool met_expected_isa;               /* a matmul of GPUHAL_TEST_EXPECTED_ISA gave one */
} portable_twin;

gpuhal_status portable_twin_open(portable_twin *twin, const char *id);
void portable_twin_close(portable_twin *twin);
void portable_twin_forget(portable_twin *twin);

/* Keeps the values of a tensor of the twin's, and returns NULL. For any other, it returns those
 * that the twin kept at this point of the test. */
const double *portable_twin_exchange(portable_twin *twin, const tensor *t);

/* Prints what was compared. False if the kernels under test never ran. */
bool portable_twin_report(const portable_twin *twin);

#endif
