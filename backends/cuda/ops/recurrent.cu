/* The state-space scan and the gated delta net: a token at a time here, and in chunks for prompts.
 */
#include "backends/cuda/ops/recurrent_chunks.cuh"

/* `places_of` takes a head, a token and the sequence. */
template <u32 SIZE, bool IS_DELTA, class Args, class Places>
FORMAT_FUNCTION void recur_in_steps(const Args &args, const float *states, float *final_states,
                                    float *output, bool has_one_rate, float scale,
                                    Places places_of) {
    typedef token_run<SIZE, RECURRENT_ROWS> run;
    constexpr u32 size = SIZE;
    __shared__ run runs[2];
    const u32 lane = threadIdx.x % RECURRENT_LANES, own = threadIdx.x / RECURRENT_LANES;
    const u32 first_row = blockIdx.x * RECURRENT_ROWS, row = first_row + own;
    const u32 sequence = blockIdx.y, head_size = args.sizes >> 16, head = first_row / head_size;
    auto places = [&](u32 token) { return places_of(head, token, sequence); };
    auto fetch = [&](u32 first) {
        runs[first / run::LENGTH % 2].template fetch<false>(first, args.tokens,
                                                            first_row % head_size, places);
    };
    release_next_kernel();
    await_previous_kernel();
    fetch(0);
    row_share<SIZE> state;
    state.load(states + STATE_AT(states, row), lane);
    auto read = [&](const row_share<SIZE> &by) {
        return warp_reduce<RECURRENT_LANES>(state.template dot<4>(by), add_values());
    };
#pragma unroll 1
    for (u32 first = 0; first < args.tokens; first += run::LENGTH) {
        const run &now = runs[first / run::LENGTH % 2];
        await_async_floats();
        __syncthreads();
        fetch(first + run::LENGTH);
#pragma unroll 2
        for (u32 i = 0; i < min(run::LENGTH, args.tokens - first); i++) {
            const float pace = IS_DELTA ? 1 : softplus(now.gains[i]), value = now.values[i][own];
            row_share<SIZE> writer, reader;
            writer.load(now.writers[i], lane);
            reader.load(now.readers[i], lane);
            if (has_one_rate) {
                state.fade(expf(pace * now.rates[i]));
            } else {
                const float *rates = places(first + i).rates + 4 * lane;
                UNROLL
                for (float4 &v : state.quads) {
                    v = {v.x * expf(pace * rates[0]), v.y * expf(pace * rates[1]),
                         v.z * expf(pace * rates[2]), v.w * expf(pace * rates[3])};
                    rates += 4 * RECURRENT_LANES;
                }
            }
            state.add(IS_DELTA ? (value - read(writer)) * now.gains[i] : value * pace, writer);
            const float result = read(reader) * scale;
            if (lane == 0)
                output[OUTPUT_AT(row, first + i)] = result;
        }
    }
    state.store(final_states + STATE_AT(final_states, row), lane);
}

#define FLOATS_PARAMETER(name) float *name,
#define RECURRENT_KERNELS(suffix, recur, size)                                                   \
    extern "C" __global__ void __launch_bounds__(RECURRENT_THREADS)                              \
        ssm_scan##suffix##size(ssm_scan_buffers(FLOATS_PARAMETER) SCALARS_PARAMETER(ssm_scan)) { \
        const ssm_scan_args &args = scalars_of(passed);                                          \
        recur<size, false>(args, states, final_states, output, !args.rates_s0, 1,                \
                           [&](u32 head, u32 token, u32 sequence) {                              \
                               const u32 group = head / args.heads_per_group;                    \
                               return step_places{writers + TOKEN_AT(writers, group, token),     \
                                                  readers + TOKEN_AT(readers, group, token),     \
                                                  rates + args.rates_at + head * args.rates_s1,  \
                                                  steps + INDEX(steps, token, sequence) + head,  \
                                                  values + TOKEN_AT(values, head, token)};       \
                           });                                                                   \
    }                                                                                            \
    extern "C" __global__ void __launch_bounds__(RECURRENT_THREADS) delta_net##suffix##size(     \
        delta_net_buffers(FLOATS_PARAMETER) SCALARS_PARAMETER(delta_net)) {                      \
        const delta_net_args &args = scalars_of(passed);                                         \
        recur<size, true>(args, states, final_states, output, args.gate_count == 1, args.scale,  \
                          [&](u32 head, u32 token, u32 sequence) {                               \
                              const u32 key_head = head % args.key_heads;                        \
                              return step_places{keys + TOKEN_AT(keys, key_head, token),         \
                                                 queries + TOKEN_AT(queries, key_head, token),   \
                                                 gates + GATE_AT(head, token),                   \
                                                 betas + INDEX(betas, token, sequence) + head,   \
                                                 values + TOKEN_AT(values, head, token)};        \
                          });                                                                    \
    }
RECURRENT_KERNELS(_, recur_in_steps, 64)
RECURRENT_KERNELS(_, recur_in_steps, 128)
RECURRENT_KERNELS(_, recur_in_steps, 256)
RECURRENT_KERNELS(_chunks_, recur_in_chunks, 64)
RECURRENT_KERNELS(_chunks_, recur_in_chunks, 128)
RECURRENT_KERNELS(_chunks_, recur_in_chunks, 256)
