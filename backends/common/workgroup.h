/* Checks of a workgroup's limits that fall to a backend, since they depend on its kernels. */
#ifndef GHAL_WORKGROUP_H
#define GHAL_WORKGROUP_H

#include <gpuhal/backend.h>

/* `declared` is the workgroup memory of the kernel's own variables. */
gpuhal_status ghal_check_shared_size(uint64_t asked, uint64_t declared, uint64_t limit);
gpuhal_status ghal_check_threads(const gpuhal_kernel_desc *desc, uint64_t most);
/* The local size that the code was compiled for; zero on an axis that takes any. */
gpuhal_status ghal_check_required_size(const gpuhal_kernel_desc *desc, const size_t required[3]);

/* Why the device cannot run the portable kernels' workgroups, or NULL. */
const char *ghal_workgroup_obstacle(const gpuhal_device_info *info);

#endif
