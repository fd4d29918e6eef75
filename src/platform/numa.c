#include "platform/numa.h"

#include "platform/topology.h"

#ifdef GHAL_HWLOC_PLUGINS

#include <hwloc.h>

typedef struct machine {
    hwloc_topology_t topology;
    hwloc_bitmap_t processors, nodes; /* that the calling thread may use */
    hwloc_bitmap_t spare;
} machine;

/* Returns whether there are several nodes to choose among. Close it either way. */
static bool open_machine(machine *self) {
    *self = (machine){0};
    if (ghal_topology_query().numa_nodes < 2)
        return false;
    *self = (machine){ghal_hwloc_open(), hwloc_bitmap_alloc(), hwloc_bitmap_alloc(),
                      hwloc_bitmap_alloc()};
    return self->topology && self->processors && self->nodes && self->spare &&
           hwloc_get_cpubind(self->topology, self->processors, HWLOC_CPUBIND_THREAD) == 0 &&
           hwloc_bitmap_and(self->processors, self->processors,
                            hwloc_topology_get_topology_cpuset(self->topology)) == 0 &&
           hwloc_cpuset_to_nodeset(self->topology, self->processors, self->nodes) == 0 &&
           hwloc_bitmap_weight(self->nodes) > 1;
}

static void close_machine(machine *self) {
    hwloc_bitmap_free(self->processors);
    hwloc_bitmap_free(self->nodes);
    hwloc_bitmap_free(self->spare);
    if (self->topology)
        hwloc_topology_destroy(self->topology);
}

/* hwloc numbers the processors so that each node's are together. */
static void bind_thread(const machine *self, pthread_t thread, uint32_t index,
                        uint32_t thread_count) {
    const uint32_t count = (uint32_t)hwloc_bitmap_weight(self->processors);
    hwloc_obj_t processor = hwloc_get_obj_inside_cpuset_by_type(
        self->topology, self->processors, HWLOC_OBJ_PU, index * count / thread_count);
    if (processor &&
        hwloc_cpuset_from_nodeset(self->topology, self->spare, processor->nodeset) == 0 &&
        hwloc_bitmap_and(self->spare, self->spare, self->processors) == 0)
        hwloc_set_thread_cpubind(self->topology, thread, self->spare, 0);
}

void ghal_spread_threads(const pthread_t *others, size_t stride, uint32_t other_count) {
    machine self;
    if (open_machine(&self))
        for (uint32_t i = 0; i < other_count; i++)
            bind_thread(&self, *(const pthread_t *)((const char *)others + i * stride), i + 1,
                        other_count + 1);
    close_machine(&self);
}

void ghal_spread_memory(void *memory, size_t size) {
    machine self;
    hwloc_membind_policy_t policy = HWLOC_MEMBIND_MIXED;
    if (open_machine(&self) &&
        hwloc_get_membind(self.topology, self.spare, &policy,
                          HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) == 0 &&
        policy == HWLOC_MEMBIND_FIRSTTOUCH)
        hwloc_set_area_membind(self.topology, memory, size, self.nodes, HWLOC_MEMBIND_INTERLEAVE,
                               HWLOC_MEMBIND_BYNODESET);
    close_machine(&self);
}

#else

void ghal_spread_threads(const pthread_t *others, size_t stride, uint32_t other_count) {
    (void)others, (void)stride, (void)other_count;
}

void ghal_spread_memory(void *memory, size_t size) {
    (void)memory, (void)size;
}

#endif
