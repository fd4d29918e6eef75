/* The suites' own kernels, in each device's language. */
#ifndef CONFORMANCE_KERNEL_CODE_H
#define CONFORMANCE_KERNEL_CODE_H

#include "conformance/harness.h"

/* Completes a descriptor that has the entry's name and its host function. Skips the test on a
 * device whose language the suites lack. */
void take_code(const fixture *f, gpuhal_kernel_desc *desc);

/* take_code's parts. If the device speaks its language, each sets the code and returns true. */
bool take_hip_code(const fixture *f, gpuhal_kernel_desc *desc);
bool take_metal_code(const fixture *f, gpuhal_kernel_desc *desc);
bool take_opencl_code(const fixture *f, gpuhal_kernel_desc *desc); /* Level Zero too */
bool take_ptx_code(const fixture *f, gpuhal_kernel_desc *desc);
bool take_spirv_code(const fixture *f, gpuhal_kernel_desc *desc);
bool take_wgsl_code(const fixture *f, gpuhal_kernel_desc *desc);

#endif
