/* The ring's copy alone, for check_ring.cmake. */
#include "kernels/tuned/cuda/basics.cuh"
#include "kernels/tuned/cuda/ring.cuh"

extern "C" __global__ void fill_ring(const unsigned char *from, u32 size) {
    warp_ring ring(shared_address(dynamic_memory), 1, STAGE_BYTES(size));
    ring.fetch<false>(ring.current, from, size);
}
