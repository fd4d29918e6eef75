/* Joins a row's splits, which are in `queries`. A warp takes a run of the row's elements. Loads are
 * issued many at a time, since their latency is all that decoding spends here. */
#include "backends/cuda/ops/attention.cuh"

extern "C" __global__ void __launch_bounds__(JOIN_WARPS * 32)
    attention_merge(ATTENTION_PARAMETERS) {
    constexpr u32 GROUP = 8;
    static_assert(MOST_SPLITS == 64 && JOIN_RUN == 64);
    release_next_kernel();
    const attention_job job = ATTENTION_JOB(1);
    const attend_args &args = job.args;
    const u32 lane = threadIdx.x % 32, run = blockIdx.x * JOIN_WARPS + threadIdx.x / 32;
    const u32 stride = args.value_size / 2 + 1, splits = args.queries_s1 / 2 / stride;
    const u32 runs = divide_up(args.value_size, JOIN_RUN), row = min(run / runs, args.rows - 1);
    const u32 element = run % runs * JOIN_RUN + lane * 2, head = job.head_of(row);
    const float2 *parts = (const float2 *)((const float *)queries + job.query_of(row));
    const float2 *own = parts + min(element, args.value_size) / 2;
    float *to = (float *)output + job.output_of(row);
    await_previous_kernel();

    /* A lane holds the largest score and the total of splits `lane` and `lane + 32`. */
    float2 ends[2];
    UNROLL
    for (u32 i = 0; i < 2; i++)
        ends[i] =
            lane + i * 32 < splits ? parts[(lane + i * 32 + 1) * stride - 1] : float2{NO_SCORE, 0};
    const float sink = job.sink_of(head);
    float peak = 0, total = 0;
    float2 sum = {};
#pragma unroll 1
    for (u32 first = 0; first < splits; first += 32) {
        float2 pairs[32];
        UNROLL
        for (u32 group = 0; group < 32 && first + group < splits; group += GROUP) {
            UNROLL
            for (u32 i = group; i < group + GROUP; i++)
                pairs[i] = own[min(first + i, splits - 1) * stride];
        }
        const float2 end = first ? ends[1] : ends[0];
        peak = warp_reduce(fmaxf(ends[0].x, ends[1].x), larger_value());
        const float fade = end.y == 0 ? 0 : power_of_two(end.x - peak);
        total += warp_reduce(fade * end.y, add_values());
        UNROLL
        for (u32 group = 0; group < 32 && first + group < splits; group += GROUP) {
            UNROLL
            for (u32 i = group; i < group + GROUP; i++) {
                const float weight = __shfl_sync(WHOLE_WARP, fade, i);
                sum = {sum.x + pairs[i].x * weight, sum.y + pairs[i].y * weight};
            }
        }
    }
    if (run / runs >= args.rows || element >= args.value_size)
        return;
    const float scale = job.finish(row, to, peak, total, sink, element == 0);
    to[element] = sum.x * scale;
    to[element + 1] = sum.y * scale;
}
