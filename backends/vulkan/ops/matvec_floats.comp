#version 450
// A token by a few rows of floats, such as a router's. A workgroup takes a row, in one trip to
// memory if it has the threads. VARIANT is the type, with MATVEC_NORMED for a norm.
#include "backends/vulkan/ops/subgroups.glsl"

#include "backends/vulkan/ops/cached_chunks.glsl"

DECLARE_INTERFACE(matvec_floats)
READS_QUADS(source) READS_WORDS(source) READS_QUADS(input) READS_QUADS(norm_weight)
READS_EARLY(bias, uint, bias_words) DECLARE_BUFFER(output)
DEFINE_FETCH(source)
DEFINE_WORKGROUP_SUM(vec2)

const uint TYPE = VARIANT & MATVEC_NORMED - 1u;
const bool IS_NORMED = (VARIANT & MATVEC_NORMED) != 0u;

void main() {
    uint row = gl_WorkGroupID.x, row_at = args.source_at + row * args.columns;
    float bias = HAS(WITH_BIAS) ? read_f32(bias, args.bias_at + row) : 0.0f;
    vec2 sums = vec2(0.0f); // the product, and the input's squares
    EACH (chunk, 0u, args.columns / 8u) {
        mat2x4 x = READ_CHUNK(input, args.input_at, chunk);
        mat2x4 weights = unpack_chunk(TYPE, fetch_source(TYPE, row_at, chunk));
        sums.y += dot(x[0], x[0]) + dot(x[1], x[1]);
        if (IS_NORMED)
            x = matrixCompMult(x, READ_CHUNK(norm_weight, args.norm_weight_at, chunk));
        sums.x += dot(x[0], weights[0]) + dot(x[1], weights[1]);
    }
    sums = workgroup_sum(sums);
    if (IS_NORMED)
        sums.x *= norm_scale_of(sums.y, args.columns, args.epsilon);
    if (THREAD == 0u)
        write_f32(output, args.output_at + row, sums.x + bias);
}
