// FP4's doubled levels by arithmetic on eight nibbles at once, which beats looking each one up.
const uint FP4_ZERO = 15u, FP4_LARGEST_CODE = 27u;

// MXFP4's, halved for the doubled levels. The two smallest, which are subnormal, give zero.
float fp4_block_scale(uint exponent) {
    return uintBitsToFloat((max(exponent & 255u, 1u) - 1u) << 23);
}

// The codes of the low nibbles, and of the high ones. A level's size is its three low bits, with
// the lowest two counted again from 4 up, and 2 more for 7.
uvec4[2] fp4_codes(uvec4 nibbles) {
    const uint ONES = 0x11111111u, LOW = 0x0f0f0f0fu;
    uvec4 again = nibbles & (nibbles >> 2 & ONES) * 3u;
    uvec4 sizes = (nibbles & 7u * ONES) + again + (again & again * 2u);
    uvec4 negative = (nibbles >> 3 & ONES) * 15u, flipped = sizes ^ negative;
    return uvec4[2]((flipped & LOW) + (~negative & LOW),
                    ((flipped & ~LOW) >> 4) + ((~negative & ~LOW) >> 4));
}
