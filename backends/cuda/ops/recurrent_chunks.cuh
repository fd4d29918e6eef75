/* A prompt's recurrence, where a head fades as one. A chunk's tokens all read the state as it was
 * before the chunk, and then correct for each other through their writers' products. So no long sum
 * waits for another. It stays in f32: tensor cores would need three passes for that accuracy. */
#pragma once

#include "backends/cuda/ops/recurrent_runs.cuh"

/* A lane of a row stands for a token too. Neighbouring threads have different rows, since shared
 * memory is twice as quick where they read the same address. */
constexpr u32 CHUNK = RECURRENT_LANES, LANES_APART = 32 / RECURRENT_LANES;

FORMAT_FUNCTION u32 chunk_lane() {
    return threadIdx.x % 32 / LANES_APART;
}

FORMAT_FUNCTION float from_lane(float value, u32 lane) {
    return __shfl_sync(WHOLE_WARP, value, lane * LANES_APART + threadIdx.x % LANES_APART);
}

/* What a token does to a later one's write and read, for each unit that it writes. */
struct chunk_couplings {
    float2 onto[CHUNK][CHUNK];
    float lasting[CHUNK]; /* of a token's write, at the chunk's end */
    float2 fades[CHUNK];  /* of the state up to a token, and that token's gain */
};

/* Gives each lane its token's writer and reader times each row. A lane takes the tokens in an order
 * of its own, so that the exchanges need no choosing. */
template <bool IS_DELTA, u32 SIZE, u32 COUNT, class Run>
FORMAT_FUNCTION void read_chunk(const Run &run, u32 first, const row_share<SIZE> (&rows)[COUNT],
                                float2 (&products)[COUNT]) {
    const u32 lane = chunk_lane();
    float2 parts[CHUNK][COUNT];
    UNROLL
    for (u32 i = 0; i < CHUNK; i++) {
        row_share<SIZE> writer, reader;
        writer.load(run.writers[first + (i ^ lane)], lane);
        reader.load(run.readers[first + (i ^ lane)], lane);
        UNROLL
        for (u32 r = 0; r < COUNT; r++)
            parts[i][r] = {rows[r].template dot<1>(writer), rows[r].template dot<1>(reader)};
    }
    UNROLL
    for (u32 r = 0; r < COUNT; r++) {
        UNROLL
        for (u32 i = CHUNK - 1; i; i--) {
            const u32 apart = i >= 4 ? 4 : i >= 2 ? 2 : 1;
            float2 &kept = parts[i - apart][r];
            if (IS_DELTA)
                kept.x += __shfl_xor_sync(WHOLE_WARP, parts[i][r].x, apart * LANES_APART);
            kept.y += __shfl_xor_sync(WHOLE_WARP, parts[i][r].y, apart * LANES_APART);
        }
        products[r] = {IS_DELTA ? parts[0][r].x : 0, parts[0][r].y};
    }
}

/* For one token of a run. Fades are multiplied up, since a quotient of two would lose small ones.
 */
template <bool IS_DELTA, u32 SIZE, class Run>
FORMAT_FUNCTION void couple(const Run &run, u32 token, chunk_couplings &to) {
    const u32 lane = chunk_lane(), own = token % CHUNK, first = token - own;
    const float gain = IS_DELTA ? run.gains[first + lane] : softplus(run.gains[first + lane]);
    const float decay = expf((IS_DELTA ? 1 : gain) * run.rates[first + lane]);
    row_share<SIZE> writer[1];
    float2 products[1];
    writer[0].load(run.writers[token], lane);
    read_chunk<IS_DELTA>(run, first, writer, products);
    float fade = 1;
    UNROLL
    for (u32 i = 1; i < CHUNK; i++) {
        const float other = from_lane(decay, i);
        fade *= i > own && i <= lane ? other : 1;
    }
    const float first_decay = from_lane(decay, 0);
    to.onto[own][lane] = {-gain * fade * products[0].x, fade * products[0].y};
    if (lane == CHUNK - 1)
        to.lasting[own] = fade;
    if (own == 0)
        to.fades[lane] = {first_decay * fade, gain};
}

/* Returns in `results` what the lane's token reads from the rows, whose values start at `row`. */
template <bool IS_DELTA, u32 SIZE, u32 COUNT, class Run>
FORMAT_FUNCTION void advance_chunk(const Run &run, u32 first, const chunk_couplings &couplings,
                                   u32 row, row_share<SIZE> (&state)[COUNT],
                                   float (&results)[COUNT]) {
    const u32 lane = chunk_lane();
    const float fade = couplings.fades[lane].x, gain = couplings.fades[lane].y;
    float2 products[COUNT];
    float amounts[COUNT];
    read_chunk<IS_DELTA>(run, first, state, products);
    UNROLL
    for (u32 r = 0; r < COUNT; r++) {
        amounts[r] = gain * (run.values[first + lane][row + r] - fade * products[r].x);
        results[r] = fade * products[r].y;
        state[r].fade(couplings.fades[CHUNK - 1].x);
    }
    UNROLL
    for (u32 i = 0; i < CHUNK; i++) {
        const float2 onto = couplings.onto[i][lane];
        row_share<SIZE> writer;
        writer.load(run.writers[first + i], lane);
        UNROLL
        for (u32 r = 0; r < COUNT; r++) {
            const float amount = from_lane(amounts[r], i);
            if (lane >= i && IS_DELTA)
                amounts[r] += onto.x * amount;
            if (lane >= i)
                results[r] += onto.y * amount;
            state[r].add(amount * couplings.lasting[i], writer);
        }
    }
}

/* `places_of` takes a head, a token and the sequence. */
template <u32 SIZE, bool IS_DELTA, class Args, class Places>
FORMAT_FUNCTION void recur_in_chunks(const Args &args, const float *states, float *final_states,
                                     float *output, bool, float scale, Places places_of) {
    typedef token_run<SIZE, CHUNKED_ROWS> run;
    constexpr u32 size = SIZE, COUNT = CHUNKED_ROWS / RECURRENT_ROWS;
    __shared__ run runs[2];
    __shared__ chunk_couplings couplings[run::LENGTH / CHUNK];
    const u32 lane = chunk_lane(), own = threadIdx.x / 32 * LANES_APART + threadIdx.x % LANES_APART;
    const u32 first_row = blockIdx.x * CHUNKED_ROWS, row = first_row + own * COUNT;
    const u32 sequence = blockIdx.y, head_size = args.sizes >> 16, head = first_row / head_size;
    auto fetch = [&](u32 first) {
        runs[first / run::LENGTH % 2].template fetch<true>(
            first, args.tokens, first_row % head_size,
            [&](u32 token) { return places_of(head, token, sequence); });
    };
    release_next_kernel();
    await_previous_kernel();
    fetch(0);
    row_share<SIZE> state[COUNT];
    UNROLL
    for (u32 r = 0; r < COUNT; r++)
        state[r].load(states + STATE_AT(states, row + r), lane);
#pragma unroll 1
    for (u32 first = 0; first < args.tokens; first += CHUNK) {
        const run &now = runs[first / run::LENGTH % 2];
        const u32 within = first % run::LENGTH;
        if (!within) {
            await_async_floats();
            __syncthreads();
            fetch(first + run::LENGTH);
            if (own < run::LENGTH)
                couple<IS_DELTA, SIZE>(now, own, couplings[own / CHUNK]);
            __syncthreads();
        }
        float results[COUNT];
        advance_chunk<IS_DELTA>(now, within, couplings[within / CHUNK], own * COUNT, state,
                                results);
        UNROLL
        for (u32 r = 0; r < COUNT; r++)
            if (first + lane < args.tokens)
                output[OUTPUT_AT(row + r, first + lane)] = results[r] * scale;
    }
    UNROLL
    for (u32 r = 0; r < COUNT; r++)
        state[r].store(final_states + STATE_AT(final_states, row + r), lane);
}
