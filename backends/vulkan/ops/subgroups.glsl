// The portable prelude, for kernels whose workgroups are whole subgroups. The pipeline sets the
// number of threads.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require

#define THREADS_ID 1
#include "kernels/dialects/glsl.h"

#include "kernels/dialects/common.h"
#include "backends/vulkan/ops/interface.h"

// Unrolled, such a loop is several times as long, and most run once.
#undef EACH
#define EACH(i, from, to) [[dont_unroll]] for (uint i = (from) + THREAD; i < (to); i += THREADS)

#define SUBGROUP gl_SubgroupID
#define SUBGROUPS (THREADS / SUBGROUP_SIZE)
#define WIDEST_SUBGROUP 128u
#define SUBGROUP_LANE gl_SubgroupInvocationID
#define SUBGROUP_SIZE gl_SubgroupSize
// Unlike THREAD, it is certain to count through one subgroup after another.
#define RANK (SUBGROUP * SUBGROUP_SIZE + SUBGROUP_LANE)

// The total of each aligned run of `lanes`, a power of two. NVIDIA's subgroupAdd has a second
// version for inactive lanes, and a short kernel's time grows with the length of its code.
#define DEFINE_LANES_SUM(type)                                                       \
    type lanes_sum(type value, uint lanes) {                                         \
        UNROLL for (uint distance = 1u; distance < WIDEST_SUBGROUP; distance *= 2u)  \
            if (distance < lanes)                                                    \
                value += subgroupShuffleXor(value, distance);                        \
        return value;                                                                \
    }
DEFINE_LANES_SUM(float)
DEFINE_LANES_SUM(vec2)

// Sets `sum` to the total of `parts`, which has one for each subgroup.
#define ADD_SUBGROUPS(sum, parts)                                               \
    sum = parts[SUBGROUP_LANE % SUBGROUPS];                                     \
    for (uint first = SUBGROUP_SIZE; first < SUBGROUPS; first += SUBGROUP_SIZE) \
        sum += parts[first + SUBGROUP_LANE];                                    \
    sum = lanes_sum(sum, min(SUBGROUPS, SUBGROUP_SIZE))

// Every thread calls it, once.
#define DEFINE_WORKGROUP_SUM(type)               \
    shared type subgroup_sums[MOST_SUBGROUPS];   \
    type workgroup_sum(type value) {             \
        value = lanes_sum(value, SUBGROUP_SIZE); \
        if (SUBGROUP_LANE == 0u)                 \
            subgroup_sums[SUBGROUP] = value;     \
        barrier();                               \
        ADD_SUBGROUPS(value, subgroup_sums);     \
        return value;                            \
    }

float norm_scale_of(float squares, uint columns, float epsilon) {
    float variance = squares / float(columns) + epsilon;
    return variance == 0.0f ? 0.0f : inversesqrt(variance);
}

// A binding as an array. It may have several such views.
#define READS(name, type, view) \
    layout(binding = BINDING_OF(name)) readonly buffer view##_block { type view[]; };
#define READS_WORDS(name) READS(name, uint, name##_words)
#define READS_QUADS(name) READS(name, uvec4, name##_quads)
// NVIDIA's compiler moves a load from a read-only view down to its first use, even past a barrier,
// so that trips to memory follow one another. It leaves one from this view where it is.
#define READS_EARLY(name, type, view) \
    layout(binding = BINDING_OF(name)) buffer view##_block { type view[]; };
#define WRITES_QUADS(name) \
    layout(binding = BINDING_OF(name)) writeonly buffer name##_block { uvec4 name##_quads[]; };

// Eight floats, of those from element `at`.
#define READ_CHUNK(name, at, chunk)                                   \
    mat2x4(uintBitsToFloat(name##_quads[(at) / 4u + 2u * (chunk)]), \
           uintBitsToFloat(name##_quads[(at) / 4u + 2u * (chunk) + 1u]))

#define DECLARE_TYPE(NAME, name, id, weights, bytes) \
    const uint TYPE_##NAME = id, WEIGHTS_##NAME = weights, BYTES_##NAME = bytes;
GPUHAL_WEIGHT_TYPES(DECLARE_TYPE)
