/* The processors that this process may use. `root` is "" for this machine; see system_files.h. */
#ifndef GHAL_TOPOLOGY_H
#define GHAL_TOPOLOGY_H

#include <gpuhal/base.h>

enum { GHAL_MAX_THREADS = 1024 };

typedef struct ghal_topology {
    uint32_t cores;      /* physical ones with a processor in the affinity mask; at least 1 */
    uint32_t numa_nodes; /* at least 1 */
} ghal_topology;

/* Asks hwloc, unless it is absent or would load its plugins; then reads Linux's files. */
ghal_topology ghal_topology_query(void);
bool ghal_topology_from_hwloc(ghal_topology *found);
ghal_topology ghal_topology_from_files(const char *root, const bool allowed[GHAL_MAX_THREADS]);

/* In a build with hwloc: its view of the cores and nodes, for the caller to destroy, or NULL. */
struct hwloc_topology *ghal_hwloc_open(void);

/* How many threads can run at once: the affinity mask's logical processors, within the control
 * group's quota. */
uint32_t ghal_processor_limit(void);

/* One thread a physical core, within the quota. */
uint32_t ghal_default_thread_count(void);

/* A field of the first processor, such as "model name" or "vendor_id"; empty if it has none. */
void ghal_processor_field(const char *root, const char *key, char *value, size_t size);

#endif
