// Each workgroup rounds the input for itself, which takes less time than another kernel and a
// barrier would. The norm's weight is applied here, and its scale to the products.
#include "backends/vulkan/ops/dots.glsl"
#include "backends/vulkan/ops/rounding.glsl"

// Eight planes, each with a run of 16 bytes for every piece: four coarse and then four fine. So a
// thread's loads are at fixed distances, and an odd pitch puts its neighbours' in other banks.
// Where neighbours take the two units of a piece, which are two planes apart, an even one does.
const uint MOST_PIECES = ((VARIANT >> MATVEC_UNITS_SHIFT & 15u) + 1u) * (INPUT_UNIT / PIECE);
#ifdef OF_UNITS
const uint PITCH = MOST_PIECES + 2u;
#else
const uint PITCH = MOST_PIECES + 1u;
#endif
shared uvec4 quantised_runs[8u * PITCH];
shared vec4 quantised_factors[MOST_PIECES]; // for two groups: the scale, and the sum of the values
shared float subgroup_squares[2][MOST_SUBGROUPS];

// `place` is a piece, plus PITCH for each run into it.
int dot_run(uvec4 codes, uint place) {
    int coarse = add_dots(0, codes, quantised_runs[place]);
    return add_dots(coarse * FINE_STEPS, codes, quantised_runs[place + 4u * PITCH]);
}

int dot_two_runs(uvec4 first, uvec4 second, uint place) {
    int sum = add_dots(add_dots(0, first, quantised_runs[place]), second,
                       quantised_runs[place + PITCH]);
    sum = add_dots(sum * FINE_STEPS, first, quantised_runs[place + 4u * PITCH]);
    return add_dots(sum, second, quantised_runs[place + 5u * PITCH]);
}

const bool IS_NORMED = (VARIANT & MATVEC_NORMED) != 0u;

void round_chunk(uint second, uint chunk, mat2x4 x) {
    chunk += second * (args.columns / 8u);
    rounded_chunk rounded = round_among_neighbours(chunk, x);
    int total = rounded.total + subgroupShuffleXor(rounded.total, 2u);
    quantised_runs[(chunk / 2u % 4u + chunk % 2u * 4u) * PITCH + chunk / 8u] = rounded.run;
    if (chunk % 4u < 2u)
        quantised_factors[chunk / 8u][chunk / 4u % 2u * 2u + chunk % 2u] =
            chunk % 2u != 0u ? rounded.scale * float(total) : rounded.scale;
}

// Every thread calls it, and gets the norm's scale. The `second` token of a pair goes after the
// first, as more pieces.
float quantise_input(uint second, uint input_at) {
    float squares = 0.0f;
    [[dont_unroll]] for (uint first = 0u; first < args.columns / 8u; first += THREADS) {
        uint chunk = first + RANK;
        if (chunk < args.columns / 8u) {
            mat2x4 x = READ_CHUNK(input, input_at, chunk);
            squares += dot(x[0], x[0]) + dot(x[1], x[1]);
            if (IS_NORMED)
                x = matrixCompMult(x, READ_CHUNK(norm_weight, args.norm_weight_at, chunk));
            round_chunk(second, chunk, x);
        }
    }
    if (IS_NORMED) {
        squares = lanes_sum(squares, SUBGROUP_SIZE);
        if (SUBGROUP_LANE == 0u)
            subgroup_squares[second][SUBGROUP] = squares;
    }
    barrier();
    if (!IS_NORMED)
        return 1.0f;
    ADD_SUBGROUPS(squares, subgroup_squares[second]);
    return norm_scale_of(squares, args.columns, args.epsilon);
}
