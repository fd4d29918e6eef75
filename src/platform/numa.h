/* Placement on machines with several memory nodes, through hwloc. These are hints: they do nothing
 * on one node, without hwloc, or where the system refuses. Thread-safe. */
#ifndef GHAL_NUMA_H
#define GHAL_NUMA_H

#include "platform/thread.h"

/* Deals a pool's threads evenly among the processors that the caller may use, and keeps each on its
 * processor's node; within it the scheduler is free to avoid a busy core. The caller is the pool's
 * first, and stays as it is. The others are `stride` bytes apart. */
void ghal_spread_threads(const pthread_t *others, size_t stride, uint32_t other_count);

/* Deals pages that are not yet touched among the nodes of those processors, so that reading them
 * has every node's bandwidth. A policy that the process was given, as by numactl, is kept. */
void ghal_spread_memory(void *memory, size_t size);

#endif
