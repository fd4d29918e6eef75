/* The ring's copy alone, for check_ring.cmake. */
#include "backends/cuda/ops/basics.cuh"
#include "backends/cuda/ops/ring.cuh"

extern "C" __global__ void fill_ring(const unsigned char *from, u32 size) {
    warp_ring ring(shared_address(dynamic_memory), 1, STAGE_BYTES(size));
    ring.fetch<false>(ring.current, from, size);
}
