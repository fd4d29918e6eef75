#version 450
// The RMS or L2 norm of a row, which the workgroup holds in registers, so that it is one trip to
// memory.
#include "backends/vulkan/ops/subgroups.glsl"

#include "kernels/ops/rows.h"

DECLARE_INTERFACE(norm)
READS_QUADS(input) READS_QUADS(weight) WRITES_QUADS(output)
DEFINE_WORKGROUP_SUM(float)

#define EACH_KEPT(i, quad)                                                              \
    UNROLL for (uint i = 0u, quad = THREAD; i < NORM_MOST_KEPT; i++, quad += THREADS) \
        if (i < VARIANT && quad < args.columns / 4u)

void main() {
    if (GROUP >= args.groups)
        return;
    LOCATE_ROW(GROUP);
    vec4 kept[NORM_MOST_KEPT], weights[NORM_MOST_KEPT];
    EACH_KEPT(i, quad) {
        kept[i] = uintBitsToFloat(input_quads[ROW_AT(input) / 4u + quad]);
        weights[i] = HAS(WITH_WEIGHT) ? uintBitsToFloat(weight_quads[args.weight_at / 4u + quad])
                                      : vec4(1.0f);
    }
    float squares = 0.0f;
    EACH_KEPT(i, quad)
        squares += dot(kept[i], kept[i]);
    squares = workgroup_sum(squares);
    float divisor = HAS(WITH_LENGTH) ? max(sqrt(squares), args.epsilon)
                                     : sqrt(squares / float(args.columns) + args.epsilon);
    float scale = divisor == 0.0f ? 0.0f : 1.0f / divisor;
    EACH_KEPT(i, quad)
        output_quads[ROW_AT(output) / 4u + quad] = floatBitsToUint(kept[i] * scale * weights[i]);
}
