/* The limits that the process's control groups set. `root` is as in system_files.h. */
#ifndef GHAL_CGROUP_H
#define GHAL_CGROUP_H

#include "platform/host_memory.h"

/* In processors, rounded up, or UINT32_MAX. */
uint32_t ghal_cpu_quota(const char *root);
/* Lowers both figures to what the groups allow. */
void ghal_cgroup_limit_memory(const char *root, ghal_host_memory *memory);

#endif
