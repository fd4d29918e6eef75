/* What the WebGPU backend gives the library's own kernels. */
#ifndef GPUHAL_TUNED_WEBGPU_INTERFACE_H
#define GPUHAL_TUNED_WEBGPU_INTERFACE_H

/* A kernel flag that callers cannot set. The entry is "main", and the code gets one of the texts
 * below. */
#define WEBGPU_KERNEL_BUILT_IN (1u << 31)

/* A team is the threads that share a row. An entry takes a Seat. Every thread of the workgroup
 * calls team_sums, and each team's first member gets that team's sums. */
#define TEAM_STRUCT "\nstruct Team { number: u32, count: u32, member: u32, members: u32 }\n"

#define SUBGROUP_TEAMS                                                                           \
    TEAM_STRUCT                                                                                  \
    "struct Seat {\n"                                                                            \
    "    @builtin(subgroup_id) number: u32, @builtin(num_subgroups) count: u32,\n"               \
    "    @builtin(subgroup_invocation_id) member: u32, @builtin(subgroup_size) members: u32 }\n" \
    "fn team_of(s: Seat) -> Team { return Team(s.number, s.count, s.member, s.members); }\n"     \
    "fn team_sums(team: Team, values: vec4f) -> vec4f { return subgroupAdd(values); }\n"

#define SHARED_MEMORY_TEAMS                                                   \
    TEAM_STRUCT                                                               \
    "struct Seat { @builtin(local_invocation_index) thread: u32 }\n"          \
    "fn team_of(s: Seat) -> Team {\n"                                         \
    "    return Team(s.thread / 32, LOCAL_SIZE_X / 32, s.thread % 32, 32);\n" \
    "}\n"                                                                     \
    "var<workgroup> team_values: array<vec4f, LOCAL_SIZE_X>;\n"               \
    "fn team_sums(team: Team, values: vec4f) -> vec4f {\n"                    \
    "    team_values[team.number * 32 + team.member] = values;\n"             \
    "    workgroupBarrier();\n"                                               \
    "    var sums = values;\n"                                                \
    "    for (var i = 1u; i < 32 && team.member == 0; i++) {\n"               \
    "        sums += team_values[team.number * 32 + i];\n"                    \
    "    }\n"                                                                 \
    "    workgroupBarrier();\n"                                               \
    "    return sums;\n"                                                      \
    "}\n"

#endif
