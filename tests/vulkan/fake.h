/* A libvulkan.so.1 that passes calls on to the real loader, and makes lavapipe pose as other GPUs,
 * with their faults. */
#ifndef TEST_VULKAN_FAKE_H
#define TEST_VULKAN_FAKE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { FAKE_HEAPS = 3 };

/* What a test can set and see. */
typedef struct fake_controls {
    uint32_t driver_version;
    bool is_apu;            /* AMD's, with heaps of 4, 8 and 2 MiB; or else a discrete GPU */
    bool is_moltenvk;       /* two GPUs with one UUID, which show only to those who ask */
    bool flushes_halves;    /* subnormal ones, as it unpacks them */
    bool has_bad_subgroups; /* whose shuffles are wrong */
    bool skips_kernels;
    bool dawdles; /* in each submission, and never seems to have finished any */
    atomic_int submissions;
    atomic_int clashes; /* submissions during another */
    atomic_int pipelines;
    atomic_int full_pipelines; /* that ask for full subgroups */
    uint64_t used[FAKE_HEAPS]; /* it only rises */
} fake_controls;

extern fake_controls fake;

#endif
