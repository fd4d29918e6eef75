/* These sources pass through the C preprocessor, and so share the launching code's interface. */
#define CHOOSE(condition, a, b) select(b, a, condition)
#include "backends/common/ops/integer_matvec.h"

#define type weight_type /* WGSL reserves the word */
#define U32_MEMBER(name) name: u32,
#define F32_MEMBER(name) name: f32,
/* WGSL has no enum, so each binding's number is one less than the next one's. */
#define NUMBER_BINDING(name) name##_binding - 1; const name##_binding =
#define COUNT_BINDING(name) + 1
#define SCALARS_BY_VALUE(name) var<push_constant>
#define SCALARS_IN_BUFFER(name) \
    @group(0) @binding(0 name##_buffers(COUNT_BINDING)) var<storage, read_write>
#define DECLARE_ARGS(name) \
    const before_bindings = name##_buffers(NUMBER_BINDING) -1 name##_buffers(COUNT_BINDING); \
    struct Args { groups: u32, name##_scalars(U32_MEMBER, F32_MEMBER) } \
    BY_PASSING(SCALARS_, name)(name) args: Args;

/* Several tensors may lie in one buffer, which WebGPU allows only if all are writable. */
#define BUFFER(name, element) \
    @group(0) @binding(name##_binding) var<storage, read_write> name: array<element>;

#define GRID @builtin(workgroup_id) group_id: vec3u, @builtin(num_workgroups) grid: vec3u
#define GROUP (group_id.y * grid.x + group_id.x)
#define HAS(option) ((args.options & (option)) != 0u)
#define INDEX(name, i1, i2) (args.name##_at + (i1) * args.name##_s1 + (i2) * args.name##_s2)

fn divide_up(value: u32, part: u32) -> u32 {
    return value / part + u32(value % part != 0u);
}
