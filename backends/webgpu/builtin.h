/* What the WebGPU backend gives the library's own kernels. */
#ifndef GPUHAL_WEBGPU_BUILTIN_H
#define GPUHAL_WEBGPU_BUILTIN_H

/* A kernel flag that callers cannot set. The entry is "main", and the code gets one of the texts
 * below. */
#define WEBGPU_KERNEL_BUILT_IN (1u << 31)

/* A subgroup shares a row; without the feature it is 32 threads. An entry takes a Position. Every
 * thread of the workgroup calls subgroup_sums, and each subgroup's first lane gets that subgroup's
 * sums. */
#define SUBGROUP_STRUCT "\nstruct Subgroup { number: u32, count: u32, lane: u32, size: u32 }\n"

#define NATIVE_SUBGROUPS                                                                    \
    SUBGROUP_STRUCT                                                                         \
    "struct Position {\n"                                                                   \
    "    @builtin(subgroup_id) number: u32, @builtin(num_subgroups) count: u32,\n"          \
    "    @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32 }\n" \
    "fn subgroup_of(s: Position) -> Subgroup {\n"                                           \
    "    return Subgroup(s.number, s.count, s.lane, s.size);\n"                             \
    "}\n"                                                                                   \
    "fn subgroup_sums(s: Subgroup, values: vec4f) -> vec4f { return subgroupAdd(values); }\n"

#define SHARED_MEMORY_SUBGROUPS                                                   \
    SUBGROUP_STRUCT                                                               \
    "struct Position { @builtin(local_invocation_index) thread: u32 }\n"          \
    "fn subgroup_of(s: Position) -> Subgroup {\n"                                 \
    "    return Subgroup(s.thread / 32, LOCAL_SIZE_X / 32, s.thread % 32, 32);\n" \
    "}\n"                                                                         \
    "var<workgroup> subgroup_values: array<vec4f, LOCAL_SIZE_X>;\n"               \
    "fn subgroup_sums(subgroup: Subgroup, values: vec4f) -> vec4f {\n"            \
    "    subgroup_values[subgroup.number * 32 + subgroup.lane] = values;\n"       \
    "    workgroupBarrier();\n"                                                   \
    "    var sums = values;\n"                                                    \
    "    for (var i = 1u; i < 32 && subgroup.lane == 0; i++) {\n"                 \
    "        sums += subgroup_values[subgroup.number * 32 + i];\n"                \
    "    }\n"                                                                     \
    "    workgroupBarrier();\n"                                                   \
    "    return sums;\n"                                                          \
    "}\n"

#endif
