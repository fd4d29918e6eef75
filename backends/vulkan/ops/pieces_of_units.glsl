// What pieces.glsl does, for any one type that has an unpacker. Here a piece is one unit.
const uint TYPE = VARIANT >> MATVEC_TYPE_SHIFT;
#include "backends/vulkan/ops/units.glsl"

#define ROW_PIECES (args.columns / UNIT)
#define fetched fetched_unit

uint row_bytes_of(uint type, uint columns) {
    return columns / form.weights * form.bytes;
}

fetched fetch_piece(uint type, uint source, uint row_at, uint unit) {
    return fetch_codes(source, row_at, unit * UNIT);
}

float multiply_piece(uint type, uint row_at, uint unit, fetched f, uint second) {
    uint pair = unit / 2u + second * (args.columns / PIECE), place = pair + unit % 2u * 2u * PITCH;
    vec2 factors = unit % 2u == 0u ? quantised_factors[pair].xy : quantised_factors[pair].zw;
    unpacked_unit u = unpack_codes(f, row_at, unit * UNIT);
    // Small codes are signed bytes as they are, and the zero can go with the minimum.
    bool as_they_are = form.largest_code < 128u && (form.zero == 0u || !form.has_two_scales);
    uvec4 codes[2] = u.codes;
    if (as_they_are)
        u.minimums.y += u.scales.x * float(form.zero);
    else
        codes = uvec4[2](signed_codes(codes[0]), signed_codes(codes[1]));
    float scaled;
    if (form.has_two_scales) {
        scaled = u.scales.x * float(dot_run(codes[0], place)) +
                 u.scales.y * float(dot_run(codes[1], place + PITCH));
        if (form.has_minimums)
            scaled -= (u.minimums.x - u.minimums.y) * float(dot_run(uvec4(0x01010101u), place));
    } else {
        scaled = u.scales.x * float(dot_two_runs(codes[0], codes[1], place));
    }
    bool subtracts = form.has_minimums || (as_they_are && form.zero != 0u);
    return subtracts ? factors.x * scaled - u.minimums.y * factors.y : factors.x * scaled;
}
