/* A subgroup shares a row. Without the extension it is an NVIDIA warp, or else 32 threads that meet
 * in local memory. The backend defines GPUHAL_SUBGROUPS, GPUHAL_INTEGER_DOT and GPUHAL_NVIDIA (the
 * compute capability). NVIDIA's driver has neither extension, but takes inline PTX. */
#ifndef GPUHAL_OPENCL_C_SUBGROUPS_H
#define GPUHAL_OPENCL_C_SUBGROUPS_H

#if GPUHAL_SUBGROUPS
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define SUBGROUP get_sub_group_id()
#define SUBGROUPS get_num_sub_groups()
#define SUBGROUP_LANE get_sub_group_local_id()
#define SUBGROUP_SIZE get_sub_group_size()
#else
#define SUBGROUP (THREAD / SUBGROUP_SIZE)
#define SUBGROUPS (THREADS / SUBGROUP_SIZE)
#define SUBGROUP_LANE (THREAD % SUBGROUP_SIZE)
#define SUBGROUP_SIZE 32u
#endif

/* Every thread of the workgroup calls it, and each subgroup's first lane gets that subgroup's sums.
 */
FORMAT_FUNCTION float4 subgroup_sums(float4 values, local float *shared_floats) {
#if GPUHAL_SUBGROUPS
    return (float4)(sub_group_reduce_add(values.x), sub_group_reduce_add(values.y),
                    sub_group_reduce_add(values.z), sub_group_reduce_add(values.w));
#elif GPUHAL_NVIDIA >= 70
#define EXCHANGE(part)                                                \
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" \
                     : "=f"(part##_other)                             \
                     : "f"(values.part), "r"(distance));
    for (u32 distance = SUBGROUP_SIZE / 2u; distance != 0u; distance /= 2u) {
        float x_other, y_other, z_other, w_other;
        EXCHANGE(x)
        EXCHANGE(y) EXCHANGE(z) EXCHANGE(w) values += (float4)(x_other, y_other, z_other, w_other);
    }
    return values;
#else
    vstore4(values, THREAD, shared_floats);
    group_barrier();
    if (SUBGROUP_LANE == 0u)
        for (u32 i = 1u; i < SUBGROUP_SIZE; i++)
            values += vload4(THREAD + i, shared_floats);
    group_barrier();
    return values;
#endif
}

/* Adds the products of four pairs of signed bytes. */
FORMAT_FUNCTION int add_dot4(u32 a, u32 b, int sum) {
#if GPUHAL_INTEGER_DOT && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
    return sum + dot_4x8packed_ss_int(a, b);
#elif GPUHAL_NVIDIA >= 61
    int total;
    __asm__("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(total) : "r"(a), "r"(b), "r"(sum));
    return total;
#else
    int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
#endif
}

#endif
