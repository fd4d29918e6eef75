/* Rounds a matvec's input, one run a thread. */
#include "backends/webgpu/ops/prelude.wgsl"

DECLARE_ARGS(quantise_input)
BUFFER(input, u32)
BUFFER(output, u32)

fn four_at(at: u32) -> vec4u {
    return vec4u(input[at], input[at + 1u], input[at + 2u], input[at + 3u]);
}

@compute @workgroup_size(LOCAL_SIZE_X)
fn main(GRID, @builtin(local_invocation_index) thread: u32) {
    let runs = args.columns / RUN;
    let spans = divide_up(runs, LOCAL_SIZE_X);
    let run = GROUP % spans * LOCAL_SIZE_X + thread;
    if (GROUP >= args.groups || run >= runs) {
        return;
    }
    let i1 = GROUP / spans % args.rows;
    let i2 = GROUP / spans / args.rows;
    let first = INDEX(input, i1, i2) + run * RUN;
    let row = INDEX(output, i1, i2);

    /* Compared as integers, so that a NaN wins. */
    var largest = vec4u();
    for (var i = 0u; i < RUN; i += 4u) {
        largest = max(largest, four_at(first + i) & vec4u(0x7fffffffu));
    }
    let scale = bitcast<f32>(max(max(largest.x, largest.y), max(largest.z, largest.w))) / 127.0;

    var sum = 0;
    for (var i = 0u; i < RUN; i += 4u) {
        let scaled = select(bitcast<vec4f>(four_at(first + i)) / scale, vec4f(), scale == 0.0);
        let coarse = pack4xI8Clamp(vec4i(round(scaled)));
        let fine = pack4xI8Clamp(vec4i(round((scaled - round(scaled)) * FINE_STEPS)));
        output[row + (run * RUN + i) / 4u] = coarse;
        output[row + 4u * runs + (run * RUN + i) / 4u] = fine;
        sum += dot4I8Packed(coarse, 0x01010101u) * FINE_STEPS + dot4I8Packed(fine, 0x01010101u);
    }
    let step = scale / FINE_STEPS;
    output[row + 8u * runs + 2u * run] = bitcast<u32>(step);
    output[row + 8u * runs + 2u * run + 1u] = bitcast<u32>(step * f32(sum));
}
