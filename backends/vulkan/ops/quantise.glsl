// Each workgroup rounds the input for itself, which takes less time than another kernel and a
// barrier would. The norm's weight is applied here, and its scale to the products.
//
// With 8 bits an outlier would leave its neighbours none, so a value has two signed bytes: it is
// its group's scale times (coarse * FINE_STEPS + fine).
const int FINE_STEPS = 256;
const float LARGEST_CODE = float(127 * FINE_STEPS);

// Eight planes, each with a run of 16 bytes for every piece: four coarse and then four fine. So a
// thread's loads are at fixed distances, and an odd pitch puts its neighbours' in other banks.
const uint MOST_PIECES = ((VARIANT >> MATVEC_UNITS_SHIFT) + 1u) * (INPUT_UNIT / PIECE);
const uint PITCH = MOST_PIECES + 1u;
shared uvec4 quantised_runs[8u * PITCH];
shared vec4 quantised_factors[MOST_PIECES]; // for two groups: the scale, and the sum of the values
shared float subgroup_squares[2][MOST_SUBGROUPS];

// OpSDot, which older compilers have no name for. Format 0 is four bytes in a word.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019],
                  id = 4450) int signed_dot(uint a, uint b, spirv_literal int format);
#define dot_bytes(a, b) signed_dot(a, b, 0)

int add_dots(int sum, uvec4 a, uvec4 b) {
    UNROLL for (uint i = 0u; i < 4u; i++)
        sum = dot_bytes(a[i], b[i]) + sum;
    return sum;
}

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

// What a thread reads at once: a chunk of 8 columns, and its norm weights or else a second chunk.
struct input_turn {
    mat2x4 first;
    mat2x4 second;
};

#define READ_CHUNK(name, at, chunk)                                   \
    mat2x4(uintBitsToFloat(name##_quads[(at) / 4u + 2u * (chunk)]), \
           uintBitsToFloat(name##_quads[(at) / 4u + 2u * (chunk) + 1u]))

input_turn read_turn(uint input_at, uint chunk) {
    input_turn turn = {mat2x4(0.0f), mat2x4(0.0f)};
    if (chunk < args.columns / 8u) {
        turn.first = READ_CHUNK(input, input_at, chunk);
        if (HAS(WITH_WEIGHT))
            turn.second = READ_CHUNK(norm_weight, args.norm_weight_at, chunk);
        else if (chunk + THREADS < args.columns / 8u)
            turn.second = READ_CHUNK(input, input_at, chunk + THREADS);
    }
    return turn;
}

// Four neighbours make a group. Magnitudes are compared as bits, so that a NaN reaches the scale.
void round_chunk(uint second, uint chunk, mat2x4 x) {
    if (chunk >= args.columns / 8u)
        return;
    chunk += second * (args.columns / 8u);
    uvec4 sizes = max(floatBitsToUint(x[0]) & 0x7fffffffu, floatBitsToUint(x[1]) & 0x7fffffffu);
    uint size = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    size = max(size, subgroupShuffleXor(size, 1u));
    float largest = uintBitsToFloat(max(size, subgroupShuffleXor(size, 2u)));
    float inverse = largest > 1e-33f ? LARGEST_CODE / largest : 0.0f;
    // Adding 1.5 * 2^23 rounds to a whole number in the low bits, far sooner than a conversion.
    // With 128 more, the second byte is the coarse one, and the first is the fine one plus 128.
    const float ROUNDER = 12582912.0f + 128.0f;
    uvec2 coarse, fine;
    uint total = -8u * floatBitsToUint(ROUNDER);
    UNROLL for (uint i = 0u; i < 2u; i++) {
        uvec4 bits = floatBitsToUint(x[i] * inverse + ROUNDER);
        uvec2 halves = bitfieldInsert(bits.xy, bits.zw, 16, 16);
        coarse[i] = (halves.x >> 8 & 0x00ff00ffu) | (halves.y & 0xff00ff00u);
        fine[i] = ((halves.x & 0x00ff00ffu) | (halves.y << 8 & 0xff00ff00u)) ^ 0x80808080u;
        total += bits.x + bits.y + bits.z + bits.w;
    }
    total += subgroupShuffleXor(total, 1u);
    total += subgroupShuffleXor(total, 2u);
    // Two neighbours make a run: one stores its coarse bytes, and the other its fine ones.
    bool odd = chunk % 2u != 0u;
    uvec2 beside = subgroupShuffleXor(odd ? coarse : fine, 1u);
    quantised_runs[(chunk / 2u % 4u + chunk % 2u * 4u) * PITCH + chunk / 8u] =
        odd ? uvec4(beside, fine) : uvec4(coarse, beside);
    float scale = largest * (1.0f / LARGEST_CODE);
    if (chunk % 4u < 2u)
        quantised_factors[chunk / 8u][chunk / 4u % 2u * 2u + chunk % 2u] =
            odd ? scale * float(int(total)) : scale;
}

// `turn` is read_turn(input_at, RANK). Every thread calls it, and gets the norm's scale. The
// `second` token of a pair goes after the first, as more pieces.
float quantise_input(uint second, uint input_at, input_turn turn) {
    float squares = 0.0f;
    for (uint chunk = RANK; chunk < args.columns / 8u;) {
        mat2x4 x = turn.first;
        squares += dot(x[0], x[0]) + dot(x[1], x[1]);
        round_chunk(second, chunk, HAS(WITH_WEIGHT) ? matrixCompMult(x, turn.second) : x);
        if (!HAS(WITH_WEIGHT))
            round_chunk(second, chunk += THREADS, turn.second);
        turn = read_turn(input_at, chunk += THREADS);
    }
    squares = subgroupAdd(squares);
    if (SUBGROUP_LANE == 0u)
        subgroup_squares[second][SUBGROUP] = squares;
    barrier();
    if (!HAS(WITH_WEIGHT))
        return 1.0f;
    squares = 0.0f;
    for (uint subgroup = SUBGROUP_LANE; subgroup < SUBGROUPS; subgroup += SUBGROUP_SIZE)
        squares += subgroup_squares[second][subgroup];
    float variance = subgroupAdd(squares) / float(args.columns) + args.epsilon;
    return variance == 0.0f ? 0.0f : inversesqrt(variance);
}
