// Up to three matrices by one input, in integers, with all of a matmul's fusions. A team takes
// a row at a time, in turns of a piece for each of its threads.
#extension GL_EXT_spirv_intrinsics : require
#include "backends/vulkan/ops/subgroups.glsl"

DECLARE_INTERFACE(matvec)
READS_QUADS(input) READS_QUADS(norm_weight) READS_WORDS(residual)
READS_EARLY(ids, uint, ids_words)
READS_QUADS(gate) READS_QUADS(source0) READS_QUADS(source1) READS_QUADS(source2)
READS_WORDS(gate) READS_WORDS(source0) READS_WORDS(source1) READS_WORDS(source2)
READS_WORDS(bias0) READS_WORDS(bias1) READS_WORDS(bias2)
DECLARE_BUFFER(output0) DECLARE_BUFFER(output1) DECLARE_BUFFER(output2)

#include "backends/vulkan/ops/quantise.glsl"

// GLSL cannot pass a buffer, so these take its number, which is a constant once they are inlined.
const uint GATE = MATRICES;
#define FROM_SOURCE(view)                 \
    if (source == 0u)                     \
        return source0_##view[index];     \
    if (source == 1u)                     \
        return source1_##view[index];     \
    if (source == 2u)                     \
        return source2_##view[index];     \
    return gate_##view[index]

uvec4 weight_quad(uint source, uint index) {
    FROM_SOURCE(quads);
}

uint weight_word(uint source, uint index) {
    FROM_SOURCE(words);
}

#if defined(OF_UNITS)
#include "backends/vulkan/ops/pieces_of_units.glsl"
#elif defined(OF_MXFP4)
#include "backends/vulkan/ops/pieces_of_mxfp4.glsl"
#else
#include "backends/vulkan/ops/pieces.glsl"
#endif

float read_bias(uint matrix, uint index) {
    if (matrix == 0u)
        return read_f32(bias0, index);
    return matrix == 1u ? read_f32(bias1, index) : read_f32(bias2, index);
}

void write_output(uint matrix, uint index, float value) {
    if (matrix == 0u)
        write_f32(output0, index, value);
    else if (matrix == 1u)
        write_f32(output1, index, value);
    else
        write_f32(output2, index, value);
}

#define TYPE_OF(matrix) (VARIANT >> 4u * (matrix) & 15u)
#define IS_GATED(matrix) ((matrix) == 0u && (VARIANT & MATVEC_GATED) != 0u)
#define IS_PAIRED ((VARIANT & MATVEC_PAIRED) != 0u)
#define EACH_TOKEN(t) UNROLL for (uint t = 0u; t < 2u; t++) if (t == 0u || IS_PAIRED)

// A team is a subgroup, or a half or a quarter of one.
const uint HALVINGS = VARIANT >> MATVEC_HALVINGS_SHIFT & 3u;
#define TEAM_SIZE (SUBGROUP_SIZE >> HALVINGS)
#define TEAMS (SUBGROUPS << HALVINGS)
#define TEAM (HALVINGS != 0u ? RANK / TEAM_SIZE : SUBGROUP)
#define TEAM_LANE (HALVINGS != 0u ? SUBGROUP_LANE % TEAM_SIZE : SUBGROUP_LANE)

// Lane t of a team writes token t's result.
uint pass, expert;
bool writes;
vec2 norm_scales;

// Adds to each token's product and gate. Sources start at multiples of 16, so a row's offset in one
// tells how its bytes lie in the loads.
void multiply_turn(uint matrix, uint offset, uint piece, inout vec2 sums[2]) {
    uint type = TYPE_OF(matrix);
    fetched own = fetch_piece(type, matrix, args.source_at[matrix] + offset, piece), gate = own;
    if (IS_GATED(matrix))
        gate = fetch_piece(type, GATE, args.gate_at + offset, piece);
    EACH_TOKEN (t) {
        sums[t].x += multiply_piece(type, offset, piece, own, t);
        if (IS_GATED(matrix))
            sums[t].y += multiply_piece(type, offset, piece, gate, t);
    }
}

// Nothing is loaded ahead: other subgroups hide the wait, and each way of doing so measured
// no faster.
void multiply_matrix(uint matrix, uint first_group, uint end_group) {
    uint rows = args.rows[matrix], row_bytes = row_bytes_of(TYPE_OF(matrix), args.row_columns);
    bool known = expert < args.experts;
    uint rows_before = known ? expert * rows : 0u;
    // Neighbouring rows go to different workgroups, so that the last round is spread over all.
    uint groups = end_group - first_group;
    // All the teams go round together, which spares the sums a check of which lanes are active.
    [[dont_unroll]] for (uint first = gl_WorkGroupID.x - first_group; first < rows;
                         first += TEAMS * groups) {
        uint row = first + TEAM * groups;
        bool is_row = row < rows;
        float bias = 0.0f, residual = 0.0f;
        if (HAS(WITH_BIAS_OF(matrix)) && is_row)
            bias = read_bias(matrix, args.bias_at[matrix] + rows_before + row);
        if (matrix == 0u && HAS(WITH_RESIDUAL) && is_row && writes)
            residual = read_f32(residual, args.residual_at + pass * args.residual_stride + row);
        vec2 sums[2] = {vec2(0.0f), vec2(0.0f)}, totals = vec2(0.0f);
        [[dont_unroll]] for (uint piece = is_row ? TEAM_LANE : ROW_PIECES; piece < ROW_PIECES;
                             piece += TEAM_SIZE)
            multiply_turn(matrix, (rows_before + row) * row_bytes, piece, sums);
        EACH_TOKEN (t) {
            vec2 both = IS_GATED(matrix) ? lanes_sum(sums[t], TEAM_SIZE)
                                         : vec2(lanes_sum(sums[t].x, TEAM_SIZE));
            totals = t == 0u || TEAM_LANE == 1u ? both * norm_scales[t] : totals;
        }
        float value = totals.x + bias;
        if (IS_GATED(matrix))
            value *= activate(totals.y, HAS(WITH_GELU));
        if (is_row && writes)
            write_output(matrix, args.output_at[matrix] + pass * args.output_stride[matrix] + row,
                         (known ? value : 0.0f) + residual);
    }
}

void main() {
#ifdef OF_UNITS
    prepare_units();
#endif
    uint slot = gl_WorkGroupID.y, token = gl_WorkGroupID.z * (IS_PAIRED ? 2u : 1u);
    expert = HAS(WITH_IDS) ? read_u32(ids, args.ids_at + token * args.ids_s1 + slot) : 0u;
    bool is_pair = IS_PAIRED &&
                   !(HAS(WITH_ODD_TOKEN) && gl_WorkGroupID.z + 1u == gl_NumWorkGroups.z);
    pass = token * gl_NumWorkGroups.y + slot + (IS_PAIRED ? TEAM_LANE : 0u);
    writes = TEAM_LANE <= uint(is_pair);
    norm_scales = vec2(quantise_input(0u, INDEX(input, slot, token)));
    if (IS_PAIRED)
        norm_scales.y = quantise_input(1u, INDEX(input, slot, token + uint(is_pair)));
    if (TYPE_OF(1u) == 0u || gl_WorkGroupID.x < args.end_group[0])
        multiply_matrix(0u, 0u, args.end_group[0]);
    else if (TYPE_OF(2u) == 0u || gl_WorkGroupID.x < args.end_group[1])
        multiply_matrix(1u, args.end_group[0], args.end_group[1]);
    else
        multiply_matrix(2u, args.end_group[1], args.groups);
}
