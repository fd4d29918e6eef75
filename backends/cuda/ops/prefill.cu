/* Attention for a prompt, on Ampere and later. A thread block takes PROMPT_ROWS rows and one split
 * of their positions. Eight warps have 16 rows each, one fetches tiles of keys, one of values, and
 * two inspect the keys.
 *
 * A query is the sum of two halves, since one would cost large scores their accuracy. The smaller
 * takes a third of the time, so the inspection finds out where it can be left out. */
#include "backends/cuda/ops/attention.cuh"

#if __CUDA_ARCH__ >= 800
#include "backends/cuda/ops/prefill_feed.cuh"

/* Adds two lanes' sums. One keeps the KEPT even ones, and the other the odd. */
template <u32 KEPT> FORMAT_FUNCTION void fold(float *sums, u32 distance) {
    const bool is_odd = threadIdx.x & distance;
    UNROLL
    for (u32 i = 0; i < KEPT; i++) {
        const float even = sums[i * 2], odd = sums[i * 2 + 1];
        sums[i] =
            (is_odd ? odd : even) + __shfl_xor_sync(WHOLE_WARP, is_odd ? even : odd, distance);
    }
}

/* A lane holds its warp's rows lane / 4 and lane / 4 + 8. */
template <u32 SIZE> struct multiplying_warp : prompt_block<SIZE> {
    using block = prompt_block<SIZE>;
    using block::args, block::job, block::shared, block::warp, block::TILE;
    static constexpr bool ALL_SHARED = PROMPT_SHARED_HALVES(SIZE) == 2;

    u32 queries[SIZE / 16][4]; /* the larger halves */
    float scales[2];
    float largest[2], totals[2], fades[2];
    float scores[TILE / 2];
    u32 weights[TILE / 16][4];
    float sums[SIZE / 2];
    u32 key_turn, value_turn;

    FORMAT_FUNCTION u32 own_row(u32 r) const {
        return warp * 16 + pinned(threadIdx.x) % 32 / 4 + r * 8;
    }

    /* The scale's sign goes into the queries, so that the largest product is the largest score. */
    FORMAT_FUNCTION void stage_queries() {
        const u32 lane = threadIdx.x % 32;
        float2 pairs[2][SIZE / 8];
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            const float *from =
                (const float *)job.queries + job.query_of(this->whole_row(own_row(r)));
            UNROLL
            for (u32 i = 0; i < SIZE / 8; i++)
                pairs[r][i] =
                    i * 8 < args.key_size ? ((const float2 *)from)[i * 4 + lane % 4] : float2{};
        }
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            float peak = 0;
            UNROLL
            for (const float2 &pair : pairs[r])
                peak = fmaxf(peak, fmaxf(fabsf(pair.x), fabsf(pair.y)));
            f16_scaling scaling(warp_reduce<4>(peak, larger_value()));
            scaling.factor = copysignf(scaling.factor, args.scale);
            scales[r] = fabsf(args.scale) * LOG2_E * scaling.undo;
            const float unit = scales[r] * (1 / (LOG2_E * MOST_DEVIATION * 4));
            const u32 row = own_row(r);
            UNROLL
            for (u32 i = 0; i < SIZE / 8; i++) {
                const uint2 halves = scaling.split(pairs[r][i].x, pairs[r][i].y);
                const u32 at = unit_at<PROMPT_ROWS>(row, i) + lane % 4 * 4;
                *shared_at<u32>(block::queries_at(false) + at) = halves.y;
                if (ALL_SHARED)
                    *shared_at<u32>(block::queries_at(true) + at) = halves.x;
                else
                    queries[i / 2][i % 2 * 2 + r] = halves.x;
                pairs[r][i] = {float_from_half(halves.y) * unit,
                               float_from_half(halves.y >> 16) * unit};
            }
        }
        float squares[SIZE / 4];
        UNROLL
        for (u32 i = 0; i < SIZE / 8; i++) {
            squares[i * 2] = pairs[0][i].x * pairs[0][i].x + pairs[1][i].x * pairs[1][i].x;
            squares[i * 2 + 1] = pairs[0][i].y * pairs[0][i].y + pairs[1][i].y * pairs[1][i].y;
        }
        fold<SIZE / 8>(squares, 4);
        fold<SIZE / 16>(squares, 8);
        fold<SIZE / 32>(squares, 16);
        UNROLL
        for (u32 i = 0; i < SIZE / 32; i++)
            atomicMax(&shared.variances[i * 32 + lane / 8 * 8 + lane % 4 * 2 + lane / 4 % 2],
                      __float_as_uint(squares[i]));
        publish_tile();
        shared.queries_staged.arrive();
        shared.queries_staged.await(0);
    }

    FORMAT_FUNCTION u32 await_keys() const {
        shared.keys_inspected.await(key_turn);
        return __shfl_sync(WHOLE_WARP, shared.notes[key_turn % block::KEY_STAGES], 0);
    }

    FORMAT_FUNCTION void release(bool is_values) {
        (is_values ? shared.values_used.of(value_turn++) : shared.keys_used.of(key_turn++))
            .arrive();
    }

    FORMAT_FUNCTION void score(bool both_halves) {
        const u32 keys = block::keys_at(key_turn);
        multiply_keys<SIZE, false, ALL_SHARED>(scores, queries, block::queries_at(true), warp * 16,
                                               keys);
        if (both_halves)
            multiply_keys<SIZE, true, true>(scores, queries, block::queries_at(false), warp * 16,
                                            keys);
    }

    FORMAT_FUNCTION void await_values() {
        shared.values_fetched.await(value_turn);
        publish_tile();
    }

    FORMAT_FUNCTION void add_values() {
        multiply_values(sums, weights, block::values_at(value_turn));
    }

#define EACH_SCORE \
    UNROLL         \
    for (u32 i = 0, r = 0; i < TILE / 2; i++, r = i % 4 / 2)

    /* For a tile that the mask, a cap, a page or the end of a row's span has a say in. */
    FORMAT_FUNCTION void adjust(u32 tile) {
        const u32 shift = pinned(threadIdx.x) % 4 * 2, first = tile + shift;
        EACH_SCORE scores[i] *= scales[r];
        if (args.soft_cap != 0) {
            EACH_SCORE scores[i] = job.capped(scores[i]);
        }
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            const u32 row = own_row(r);
            const uint2 span = shared.spans[row];
            UNROLL
            for (u32 at = 0; at < TILE; at += 32) {
                const u32 seen = shared.present[key_turn % block::KEY_STAGES][at / 32] >> shift &
                                 bits_from(span.x - first - at) & ~bits_from(span.y - first - at);
                float *own = scores + at / 2 + r * 2;
                /* A branch for each few loads, since all at once would spill. */
                if (pinned(this->ragged)) {
                    const unsigned short *biases =
                        job.biases_of(this->first_token + shared.tokens[row]) + first + at;
                    UNROLL
                    for (u32 i = 0; i < 8; i++) {
                        const u32 place = i / 2 * 8 + i % 2;
                        const float bias = float_from_half(seen >> place & 1 ? biases[place] : 0);
                        own[i / 2 * 4 + i % 2] = MASKED_SCORE(own[i / 2 * 4 + i % 2], LOG2_E, bias);
                    }
                }
                UNROLL
                for (u32 i = 0; i < 8; i++)
                    if (!(seen >> (i / 2 * 8 + i % 2) & 1))
                        own[i / 2 * 4 + i % 2] = NEGATIVE_INFINITY;
            }
        }
    }

    /* Turns scores into weights, and returns whether the sums must fade. */
    FORMAT_FUNCTION bool weigh(u32 note) {
        float factors[2] = {scales[0], scales[1]};
        if (note & HAS_EDGES) {
            adjust(note & -TILE);
            factors[0] = factors[1] = 1;
        }
        release(false);
        float peaks[2][2];
        EACH_SCORE peaks[r][i % 2] = i < 4 ? scores[i] : fmaxf(peaks[r][i % 2], scores[i]);
        UNROLL
        for (u32 r = 0; r < 2; r++)
            peaks[r][0] = fmaxf(peaks[r][0], peaks[r][1]) * factors[r];
        const bool rises = __any_sync(WHOLE_WARP, peaks[0][0] - largest[0] > HEADROOM ||
                                                      peaks[1][0] - largest[1] > HEADROOM);
        if (rises) {
            UNROLL
            for (u32 r = 0; r < 2; r++) {
                const float peak =
                    fmaxf(largest[r], warp_reduce<4>(peaks[r][0], larger_value()) - RAISED_BY);
                fades[r] = power_of_two(largest[r] - peak);
                largest[r] = peak;
                totals[r] *= fades[r];
            }
        }
        EACH_SCORE totals[r] += scores[i] = power_of_two(scores[i] * factors[r] - largest[r]);
        return rises;
    }

    FORMAT_FUNCTION void keep_weights(bool fades_sums) {
        UNROLL
        for (u32 i = 0; i < TILE / 4; i++)
            weights[i / 4][i % 4] = pack_f16(scores[i * 2], scores[i * 2 + 1]);
        if (fades_sums) {
            UNROLL
            for (u32 i = 0; i < SIZE / 2; i++)
                sums[i] *= fades[i % 4 / 2];
        }
    }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    /* Each four warps start their products in turn, and weigh while the others' run. */
    FORMAT_FUNCTION void await_turn() const {
        asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory");
    }

    FORMAT_FUNCTION void pass_turn() const {
        asm volatile("bar.arrive %0, 256;" ::"r"(2 - warp / 4) : "memory");
    }

    /* One tile's scores are weighed while the last one's values are added. Returns the last note.
     */
    FORMAT_FUNCTION u32 attend() {
        bool has_weights = false;
        u32 note = await_keys();
#pragma unroll 1
        for (; !(note & ENDS_RUN); has_weights = true) {
            await_turn();
            hold(sums);
            if (note & NEEDS_BOTH_HALVES) {
                start_products();
                score(true);
                end_products();
            } else {
                start_products();
                score(false);
                end_products();
            }
            if (has_weights) {
                await_values();
                start_products();
                add_values();
                end_products();
                pass_turn();
                await_products<1>(scores);
            } else {
                pass_turn();
                await_products<0>(scores);
            }
            const bool rises = weigh(note);
            hold(scores);
            await_products<0>(sums);
            if (has_weights)
                release(true);
            keep_weights(rises);
            note = await_keys();
        }
        release(false);
        if (has_weights) {
            await_values();
            hold(sums);
            start_products();
            add_values();
            end_products();
            await_products<0>(sums);
            release(true);
        }
        return note;
    }
#else
    FORMAT_FUNCTION u32 attend() {
        u32 note;
#pragma unroll 1
        while (!((note = await_keys()) & ENDS_RUN)) {
            score(note & NEEDS_BOTH_HALVES);
            keep_weights(weigh(note));
            await_values();
            add_values();
            release(true);
        }
        release(false);
        return note;
    }
#endif

    FORMAT_FUNCTION void write(u32 from, u32 to) const {
        UNROLL
        for (u32 r = 0; r < 2; r++) {
            const u32 row = own_row(r), whole = this->first_row + row;
            const bool is_empty = shared.spans[row].x == shared.spans[row].y;
            const float all = warp_reduce<4>(is_empty ? 0 : totals[r], ::add_values());
            if (row < from || row >= to)
                continue;
            float *output = (float *)job.output + job.output_of(whole);
            const float scale = job.finish(whole, output, is_empty ? NO_SCORE : largest[r], all,
                                           job.sink_of(job.head_of(whole)), threadIdx.x % 4 == 0);
            UNROLL
            for (u32 i = 0; i < SIZE / 8; i++)
                if (i * 8 < args.value_size)
                    ((float2 *)output)[i * 4 + threadIdx.x % 4] =
                        all == 0
                            ? float2{}
                            : float2{sums[i * 4 + r * 2] * scale, sums[i * 4 + r * 2 + 1] * scale};
        }
    }

    /* Each run starts afresh, so that one sequence's values never meet another's sums. */
    FORMAT_FUNCTION void run() {
        stage_queries();
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
        if (warp >= 4)
            pass_turn();
#endif
#pragma unroll 1
        for (u32 from = 0, to; from < this->row_count; from = to) {
            largest[0] = largest[1] = NO_SCORE;
            totals[0] = totals[1] = 0;
            UNROLL
            for (float &sum : sums)
                sum = 0;
            to = attend() & ~ENDS_RUN;
            write(from, to);
        }
    }
};

template <u32 SIZE> FORMAT_FUNCTION void prefill(const attention_job &job) {
    using block = prompt_block<SIZE>;
    __shared__ typename block::shared_memory shared;
    release_next_kernel();
    const u32 first_row = (gridDim.x - 1 - blockIdx.x) * PROMPT_ROWS; /* late tokens see the most */
    block all = {job,
                 job.args,
                 shared,
                 first_row,
                 min(job.args.rows - first_row, (u32)PROMPT_ROWS),
                 job.token_of(first_row),
                 __shfl_sync(WHOLE_WARP, threadIdx.x / 32, 0)};
    if (threadIdx.x < SIZE)
        shared.variances[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        shared.keys_fetched.reset(33);
        shared.keys_inspected.reset(64);
        shared.keys_used.reset(block::ROW_WARPS * 32);
        shared.values_fetched.reset(32);
        shared.values_used.reset(block::ROW_WARPS * 32);
        shared.queries_staged.reset(block::ROW_WARPS * 32);
    }
    const u32 row = threadIdx.x % PROMPT_ROWS, token = job.token_of(all.whole_row(row));
    const u32 query_at = job.query_of(all.whole_row(row));
    await_previous_kernel();
    token_sight sight = job.read_sight(token);
    for (u32 at = threadIdx.x / PROMPT_ROWS * 32; at < job.args.key_size; at += 3 * 32)
        prefetch_line((const float *)job.queries + query_at + at);
    job.settle(sight);
    if (threadIdx.x < PROMPT_ROWS) {
        shared.spans[row] = {sight.start, sight.end};
        shared.sequences[row] = sight.sequence;
        shared.tokens[row] = token - all.first_token;
    }
    all.ragged = warp_largest(__syncthreads_or(sight.ragged));
    if (all.warp >= block::ROW_WARPS) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
#endif
        if (all.warp < block::ROW_WARPS + 2)
            fetching_warp<SIZE>{all}.run(all.warp % 2);
        else
            inspecting_warp<SIZE>{all}.run();
    } else {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
#endif
        multiplying_warp<SIZE>{all}.run();
    }
}

#define PREFILL_KERNEL(size)                                        \
    extern "C" __global__ void __launch_bounds__(PROMPT_THREADS, 1) \
        prefill_##size(ATTENTION_PARAMETERS) {                      \
        prefill<size>(ATTENTION_JOB(1));                            \
    }
PREFILL_KERNEL(64)
PREFILL_KERNEL(128)
#if __CUDA_ARCH__ == 900
PREFILL_KERNEL(256)
#endif
#endif
