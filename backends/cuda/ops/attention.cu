/* Attention for decoding. A thread block takes 8 rows and one split of their positions. Each warp
 * fetches its own steps of positions into shared memory, and meets the others only at the end.
 *
 * The scores are queries by keys, where a query's two halves fill two of the product's 16 rows.
 * That leaves the weights as the second product takes them, which is values by weights, transposed.
 */
#include "backends/cuda/ops/attention.cuh"
#include "backends/cuda/ops/attention_parts.cuh"
#include "backends/cuda/ops/cached_halves.cuh"
#include "kernels/ops/attention/alibi.h"

/* Lines that `stream` are the first to leave the L2 cache. */
struct cache_copier {
    unsigned long long policy;

    FORMAT_FUNCTION explicit cache_copier([[maybe_unused]] bool streams) {
#if __CUDA_ARCH__ >= 800
        asm("{ .reg .b64 first, usual;\n.reg .pred streams;\nsetp.ne.u32 streams, %1, 0;\n"
            "createpolicy.fractional.L2::evict_first.b64 first, 1.0;\n"
            "createpolicy.fractional.L2::evict_normal.b64 usual, 1.0;\n"
            "selp.b64 %0, first, usual, streams; }"
            : "=l"(policy)
            : "r"((u32)streams));
#endif
    }

    /* Sixteen bytes to a shared address, or zeros. */
    FORMAT_FUNCTION void copy(u32 to, const unsigned char *from, bool is_there) const {
#if __CUDA_ARCH__ >= 800
        asm volatile(
            "{ .reg .pred absent;\nsetp.eq.u32 absent, %2, 0;\n"
            "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, absent, %3; }" ::"r"(to),
            "l"(from), "r"((u32)is_there), "l"(policy)
            : "memory");
#else
        *shared_at<uint4>(to) = is_there ? __ldcg((const uint4 *)from) : uint4{};
#endif
    }
};

FORMAT_FUNCTION void end_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for the warp's copies, but for the last LATER groups. */
template <u32 LATER> FORMAT_FUNCTION void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(LATER) : "memory");
#endif
    __syncwarp();
}

/* In the gap after a query. */
struct alignas(16) row_notes {
    float scale, sink, slope;
    u32 output_at;
};

struct first_step {
    u32 sequence, step, located;
};

/* The sizes are rounded up. With BLOCKS, either half of the cache may be quantised. Values that are
 * narrower are the start of the keys. CLUSTER splits are joined here. A lane holds the scores of
 * row lane / 4, and the sums of rows lane % 4 * 2 and the next. */
template <u32 KEYS, u32 VALUES, bool BLOCKS, u32 CLUSTER> struct decoding {
    static constexpr bool LATENT = VALUES < KEYS;
    static constexpr u32 WARPS = DECODE_WARPS(KEYS, __CUDA_ARCH__ / 100);
    static constexpr u32 SLOT = DECODE_SLOT(KEYS), QUERY_PITCH = KEYS * 2 + 16;
    /* Rows of halves are swizzled, since copies into whole lines are faster. Blocks leave gaps. */
    static constexpr u32 PITCH = BLOCKS ? SLOT / DECODE_STEP : KEYS * 2;
    static constexpr u32 WARP_BYTES = LATENT ? SLOT : 2 * SLOT;
    static constexpr u32 ROW_THREADS = WARPS * 32 / DECODE_ROWS; /* for a query, and an output */
    static constexpr u32 QUERY_LOADS = (KEYS / 4 + ROW_THREADS - 1) / ROW_THREADS;
    static constexpr u32 SUMS_PITCH = VALUES * 4 + 16;

    using row_part = part_of_row<VALUES, ROW_THREADS>;

    const attention_job &job;
    const attend_args &args;
    cache_copier copier;
    u32 query_slot, warp, lane;
    u32 token, first_token, last_token; /* the lane's row's, and the block's */

    token_sight own;
    u32 start, end; /* of all the rows */
    bool ragged;
    bool has_gaps; /* which no row sees, and which may hold anything */
    float largest, total;
    float sums[VALUES / 16][4];

    static FORMAT_FUNCTION bool has_blocks(u32 type) {
        return BLOCKS && type != OUTPUT_F16;
    }

    FORMAT_FUNCTION u32 key_slot(u32 of_warp) const {
        return query_slot + SLOT + of_warp * WARP_BYTES;
    }

    /* Keeps what each stage works out from the lane's number from being held through the others. */
    FORMAT_FUNCTION void start_stage() {
        lane = pinned(lane);
        __builtin_assume(lane < 32);
    }

    FORMAT_FUNCTION u32 query_row() const {
        return (warp * 32 + lane) / ROW_THREADS;
    }

    /* The first of the lane's elements of that row's output. */
    FORMAT_FUNCTION u32 column() const {
        return lane % ROW_THREADS * 2;
    }

    FORMAT_FUNCTION cluster_inbox<VALUES, ROW_THREADS> inbox() const {
        return {key_slot(WARPS) + DECODE_ROWS * SUMS_PITCH};
    }

    FORMAT_FUNCTION row_notes &notes_of(u32 row) const {
        return *shared_at<row_notes>(query_slot + row * QUERY_PITCH + KEYS * 2);
    }

    /* In the gap after the query's second half: its row, or ABSENT past the last. */
    FORMAT_FUNCTION u32 &noted_row() const {
        return *shared_at<u32>(query_slot + (DECODE_ROWS + query_row()) * QUERY_PITCH + KEYS * 2);
    }

    static FORMAT_FUNCTION u32 unit_in(u32 row, u32 unit) {
        return row * PITCH + (BLOCKS ? unit : unit ^ row % 8) * 16;
    }

    /* Of the lane's four scores, within a step. */
    FORMAT_FUNCTION u32 place_of(u32 i) const {
        return i / 2 * 8 + lane % 4 * 2 + i % 2;
    }

    /* Steps are dealt to the splits first, so that a short context is spread over them all. */
    static FORMAT_FUNCTION u32 round() {
        return gridDim.z * WARPS * DECODE_STEP;
    }

    /* The warp's first step from `step` on that the mask does not hide. */
    FORMAT_FUNCTION u32 skip_hidden(u32 step) const {
#pragma unroll 1
        for (; ragged && step < end; step += 32 * round()) {
            const u32 tried = step + lane * round();
            bool stops = tried >= end;
#pragma unroll 1
            for (u32 each = first_token; each <= last_token; each++)
                stops |= job.sees_tile(each, min(tried, end - 1));
            if (const u32 found = __ballot_sync(WHOLE_WARP, stops))
                return step + (__ffs(found) - 1) * round();
        }
        return step;
    }

    /* Returns the warp's first step. */
    FORMAT_FUNCTION u32 plan() {
        job.settle(own);
        start = warp_smallest(own.start < own.end ? own.start : args.capacity);
        end = warp_largest(own.start < own.end ? own.end : 0);
        has_gaps = __any_sync(WHOLE_WARP, own.start != start);
        ragged = __any_sync(WHOLE_WARP, own.ragged);
        return skip_hidden(start - (ragged ? start % DECODE_STEP : 0) +
                           (warp * gridDim.z + blockIdx.z) * DECODE_STEP);
    }

    /* Of the lane's position in a step. */
    FORMAT_FUNCTION u32 page_of(u32 step) const {
        const u32 position = step + lane % DECODE_STEP;
        return job.page_of(own.sequence, position, position < end);
    }

    /* Where a step's rows start: its keys' in the first 16 lanes, and its values' in the rest. */
    FORMAT_FUNCTION u32 locate(u32 step, u32 page) const {
        const u32 position = step + lane % DECODE_STEP;
        bool is_seen = !has_gaps && position >= start && position < end;
#pragma unroll 1
        for (u32 from = 0; has_gaps && from < 32; from += 4)
            is_seen |= (position >= __shfl_sync(WHOLE_WARP, own.start, from)) &
                       (position < __shfl_sync(WHOLE_WARP, own.end, from));
        return job.locate(lane >= DECODE_STEP, page, position, is_seen);
    }

    /* Copies the 16-byte units that hold each row, eight lanes to a row. The rest becomes zeros. */
    template <bool IS_VALUES> FORMAT_FUNCTION void fetch(u32 located) const {
        if (!(IS_VALUES && LATENT) && __any_sync(WHOLE_WARP, located != ABSENT)) {
            const u32 to = key_slot(warp) + unit_in(lane / 8, lane % 8);
            UNROLL
            for (u32 i = 0; i < DECODE_STEP; i += 4) {
                const u32 row = __shfl_sync(WHOLE_WARP, located, IS_VALUES * 16 + i + lane / 8);
                const unsigned char *at = (IS_VALUES ? job.values : job.keys) + row * 2ull;
                const int skipped = lane % 8 * 16 - (BLOCKS ? (u32)(size_t)at % 16 : 0);
                const int left = (IS_VALUES ? args.value_bytes : args.key_bytes) - skipped;
                UNROLL
                for (int line = 0; line < KEYS * 2; line += 128)
                    copier.copy((BLOCKS ? to : to ^ i % 8 * 16) + IS_VALUES * SLOT + i * PITCH +
                                    line,
                                at + skipped + line, row != ABSENT && line < left);
            }
        }
        end_copies();
    }

    FORMAT_FUNCTION void prefetch(u32 located) const {
        const bool is_value = lane >= DECODE_STEP;
        const u32 last = (is_value ? args.value_bytes : args.key_bytes) - 1;
        UNROLL
        for (u32 at = 0; at <= KEYS * 2; at += 128)
            if (located != ABSENT && at < last + 128)
                prefetch_line((is_value ? job.values : job.keys) + located * 2ull + min(at, last));
    }

    /* The shared address where the lane's quantised row starts. */
    FORMAT_FUNCTION u32 fetched_row(u32 located) const {
        const bool is_value = !LATENT && lane >= DECODE_STEP;
        return key_slot(warp) + (LATENT ? lane % DECODE_STEP : lane) * PITCH +
               ((u32)(size_t)(is_value ? job.values : job.keys) + located * 2) % 16;
    }

    FORMAT_FUNCTION void stage_query(const float4 (&query)[QUERY_LOADS], float sink) const {
        float peak = 0;
        UNROLL
        for (const float4 &v : query)
            peak = fmaxf(fmaxf(peak, fmaxf(fabsf(v.x), fabsf(v.y))), fmaxf(fabsf(v.z), fabsf(v.w)));
        const f16_scaling scaling(warp_reduce<ROW_THREADS>(peak, larger_value()));
        const u32 row = query_slot + query_row() * QUERY_PITCH;
        UNROLL
        for (u32 i = 0; i < QUERY_LOADS; i++) {
            const u32 at = (i * ROW_THREADS + lane % ROW_THREADS) * 4;
            const uint2 first = scaling.split(query[i].x, query[i].y);
            const uint2 second = scaling.split(query[i].z, query[i].w);
            if (at < KEYS) {
                *shared_at<uint2>(row + at * 2) = {first.x, second.x};
                *shared_at<uint2>(row + at * 2 + DECODE_ROWS * QUERY_PITCH) = {first.y, second.y};
            }
        }
        if (lane % ROW_THREADS == 0)
            *(float2 *)&notes_of(query_row()) = {
                args.scale * (has_blocks(KEY_TYPE) ? 2 * LOG2_E : LOG2_E) * scaling.undo, sink};
    }

    /* The lane's line of the four blocks of keys or values that start at an element. */
    FORMAT_FUNCTION u32 line_at(u32 at) const {
        const u32 first = key_slot(warp) + unit_in(lane % 8 + lane / 16 * 8, lane / 8 % 2);
        return BLOCKS ? first + at * 2 : (first ^ at % 64 * 2) + at / 64 * 128;
    }

    FORMAT_FUNCTION void add_scores(float (&parts)[2][4], u32 at, const u32 (&keys)[4]) const {
        u32 q[4];
        load_blocks<false>(q, query_slot + lane % 16 * QUERY_PITCH + lane / 16 * 16 + at * 2);
        multiply_f16(parts[0], q[0], q[1], q[2], q[3], keys[0], keys[1]);
        multiply_f16(parts[1], q[0], q[1], q[2], q[3], keys[2], keys[3]);
    }

    FORMAT_FUNCTION void score_halves(float (&scores)[4]) const {
        float parts[2][4] = {};
        UNROLL
        for (u32 at = 0; at < KEYS; at += 16) {
            u32 keys[4];
            load_blocks<false>(keys, line_at(at));
            add_scores(parts, at, keys);
        }
        UNROLL
        for (u32 i = 0; i < 4; i++)
            scores[i] = parts[i / 2][i % 2] + parts[i / 2][i % 2 + 2];
    }

    /* A block's scale multiplies its sum, since a key rounded to a half would cost large scores
     * their accuracy. */
    FORMAT_FUNCTION void score_blocks(u32 located, float (&scores)[4]) const {
        const cached_blocks blocks(KEY_TYPE);
        const u32 row = fetched_row(located);
        u32 codes[2], scales[4];
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            scales[i] = __shfl_sync(WHOLE_WARP, row, place_of(i));
            if (i < 2)
                codes[i] = __shfl_sync(WHOLE_WARP, row, i * 8 + lane / 4) + lane % 4 * 2;
            scores[i] = 0;
        }
#pragma unroll 2
        for (u32 block = 0; block < args.key_size / 32; block++) {
            float parts[2][4] = {};
            UNROLL
            for (u32 part = 0; part < 2; part++) {
                u32 keys[4];
                UNROLL
                for (u32 i = 0; i < 4; i++) {
                    const u32 pair =
                        load_pair(codes[i / 2] + blocks.codes_at(block, part) + i % 2 * 8);
                    keys[i] = blocks.halved_steps(__byte_perm(pair, 0, 0x0100), part);
                }
                add_scores(parts, block * 32 + part * 16, keys);
            }
            UNROLL
            for (u32 i = 0; i < 4; i++)
                scores[i] += (parts[i / 2][i % 2] + parts[i / 2][i % 2 + 2]) *
                             float_from_half(load_pair(scales[i] + blocks.scale_at(block)));
        }
    }

#define EACH_SCORE \
    UNROLL         \
    for (u32 i = 0; i < 4; i++)

    /* `biases` are the mask's, if it is ragged. */
    FORMAT_FUNCTION void adjust(u32 step, const u32 (&biases)[2], float (&scores)[4]) const {
        const float slope = notes_of(lane / 4).slope;
        if (args.soft_cap != 0) {
            EACH_SCORE scores[i] = job.capped(scores[i]);
        }
        if (ragged) {
            EACH_SCORE scores[i] =
                MASKED_SCORE(scores[i], slope, float_from_half(biases[i / 2] >> i % 2 * 16));
        } else if (args.alibi != 0 && !HAS(WITH_MASK)) {
            EACH_SCORE scores[i] -= slope * fabsf(int_to_float(step + place_of(i) - own.position));
        }
    }

    /* Turns scores into weights. `seen` has a bit for each position from the lane's first. */
    FORMAT_FUNCTION uint2 weigh(u32 seen, float (&scores)[4], bool is_first) {
        EACH_SCORE scores[i] = seen >> (i / 2 * 8 + i % 2) & 1 ? scores[i] : NEGATIVE_INFINITY;
        float peak = fmaxf(fmaxf(scores[0], scores[1]), fmaxf(scores[2], scores[3]));
        if (is_first) {
            largest = fmaxf(largest, warp_reduce<4>(peak, larger_value()) - RAISED_BY);
        } else if (__any_sync(WHOLE_WARP, peak - largest > HEADROOM)) {
            peak = fmaxf(largest, warp_reduce<4>(peak, larger_value()) - RAISED_BY);
            const float fade = power_of_two(largest - peak);
            largest = peak;
            total *= fade;
            const float fades[2] = {__shfl_sync(WHOLE_WARP, fade, lane % 4 * 8),
                                    __shfl_sync(WHOLE_WARP, fade, lane % 4 * 8 + 4)};
            UNROLL
            for (u32 i = 0; i < VALUES / 4; i++)
                sums[i / 4][i % 4] *= fades[i % 2];
        }
        EACH_SCORE total += scores[i] = power_of_two(scores[i] - largest);
        return {pack_f16(scores[0], scores[1]), pack_f16(scores[2], scores[3])};
    }

    /* The product's rows lane / 4 and lane / 4 + 8 are those elements of 16. */
    FORMAT_FUNCTION void add_halves(uint2 weights) {
        UNROLL
        for (u32 i = 0; i < VALUES / 16; i++) {
            u32 v[4];
            load_blocks<true>(v, line_at(i * 16) + WARP_BYTES - SLOT);
            multiply_f16(sums[i], v[0], v[1], v[2], v[3], weights.x, weights.y);
        }
    }

    /* Here they are elements lane / 4 * 2 and the next. The values are halved, since a block that
     * was saturated may round to more than a half holds. */
    FORMAT_FUNCTION void add_blocks(u32 located, uint2 weights) {
        const cached_blocks blocks(VALUE_TYPE);
        const u32 row = fetched_row(located);
        u32 rows[4];
        EACH_SCORE rows[i] = __shfl_sync(WHOLE_WARP, row, DECODE_STEP + place_of(i));
        UNROLL
        for (u32 block = 0; block < VALUES / 32; block++) {
            u32 pairs[4];
            EACH_SCORE pairs[i] = load_pair(rows[i] + blocks.scale_at(block));
            const u32 scales[2] = {__byte_perm(pairs[0], pairs[1], 0x5410),
                                   __byte_perm(pairs[2], pairs[3], 0x5410)};
            UNROLL
            for (u32 part = 0; part < 2; part++) {
                u32 v[4];
                EACH_SCORE pairs[i] =
                    load_pair(rows[i] + lane / 4 * 2 + blocks.codes_at(block, part));
                EACH_SCORE {
                    const u32 bytes = __byte_perm(pairs[i / 2 * 2], pairs[i / 2 * 2 + 1],
                                                  i % 2 ? 0x0501 : 0x0400);
                    v[i] = multiply_halves(blocks.halved_steps(bytes, part), scales[i / 2]);
                }
                multiply_f16(sums[block * 2 + part], v[0], v[1], v[2], v[3], weights.x, weights.y);
            }
        }
    }

    /* The next kernel's weights should arrive while the splits are joined, not amid the cache. */
    FORMAT_FUNCTION void release_near_end(u32 step) const {
        if (step + args.release_span >= end)
            release_next_kernel();
    }

    /* The first step has been fetched. Each slot is filled again as soon as it has been read.
     * Pages, which go with no mask, are looked up a step sooner. */
    FORMAT_FUNCTION void attend(u32 step, u32 located, u32 next_page) {
        const bool adjusts = ragged || args.soft_cap != 0 || args.alibi != 0;
        largest = NO_SCORE;
        total = 0;
        UNROLL
        for (u32 i = 0; i < VALUES / 4; i++)
            sums[i / 4][i % 4] = 0;
#pragma unroll 1
        for (bool is_first = true; step < end; is_first = false) {
            start_stage();
            release_near_end(step);
            u32 next = step + round(), biases[2] = {};
            if (ragged) {
                EACH_SCORE biases[i / 2] |=
                    (u32)__ldcg(job.biases_of(token) + min(step + place_of(i), end - 1))
                    << i % 2 * 16;
                next = skip_hidden(next);
            }
            await_copies<1>();
            const u32 present = __ballot_sync(WHOLE_WARP, located != ABSENT);
            const u32 seen =
                (present & bits_from(own.start - step) & ~bits_from(own.end - step)) >> place_of(0);
            const float scale = notes_of(lane / 4).scale;
            float scores[4];
            if (has_blocks(KEY_TYPE))
                score_blocks(located, scores);
            else
                score_halves(scores);
            u32 next_located = ABSENT;
            if (next < end) {
                next_located = locate(next, next_page);
                next_page = page_of(next + round());
            }
            __syncwarp();
            if (!LATENT)
                fetch<false>(next_located);
            EACH_SCORE scores[i] *= scale;
            if (adjusts)
                adjust(step, biases, scores);
            const uint2 weights = weigh(seen, scores, is_first);
            await_copies<1>();
            if (present && has_blocks(VALUE_TYPE))
                add_blocks(located, weights);
            else if (present)
                add_halves(weights);
            __syncwarp();
            if (LATENT)
                fetch<false>(next_located);
            fetch<true>(next_located);
            step = next;
            located = next_located;
        }
    }

    /* Into the warp's slot: each row's sums, largest score and total weight. */
    FORMAT_FUNCTION void share_sums() const {
        const bool pairs = has_blocks(VALUE_TYPE);
        const u32 first = key_slot(warp) + lane % 4 * 2 * SUMS_PITCH + lane / 4 * (pairs ? 8 : 4);
        const u32 second = first + (pairs ? 4 : 32);
        UNROLL
        for (u32 i = 0; i < VALUES / 4; i++)
            *shared_at<float>((i % 4 < 2 ? first : second) + i % 2 * SUMS_PITCH + i / 4 * 64) =
                sums[i / 4][i % 4];
        const float all = warp_reduce<4>(total, add_values());
        if (lane % 4 == 0)
            *shared_at<float2>(key_slot(warp) + lane / 4 * SUMS_PITCH + VALUES * 4) = {largest,
                                                                                       all};
    }

    FORMAT_FUNCTION void write_row(const row_part &whole) const {
        const u32 row = noted_row();
        const bool writes = row != ABSENT;
        const row_notes notes = notes_of(query_row());
        float *to = (float *)job.output + notes.output_at;
        const float scale =
            job.finish(row, to, whole.largest, whole.total, notes.sink, writes && column() == 0) *
            (has_blocks(VALUE_TYPE) ? 2 : 1);
        UNROLL
        for (u32 i = 0; i < VALUES / ROW_THREADS; i++) {
            const u32 at = i / 2 * ROW_THREADS * 2 + column();
            if (writes && at < args.value_size)
                to[at + i % 2] = whole.total == 0 ? 0 : whole.sums[i] * scale;
        }
    }

    /* A cluster's blocks take the rows in turn, and send each other their parts of them. */
    FORMAT_FUNCTION void join() const {
        row_part part;
        part.template gather<WARPS, WARP_BYTES>(key_slot(0) + query_row() * SUMS_PITCH, column());
        if constexpr (CLUSTER > 1) {
            const u32 rank = blockIdx.z % CLUSTER, owner = query_row() % CLUSTER;
            const u32 parts = key_slot(WARPS) + (query_row() - owner) * SUMS_PITCH;
            inbox().send(part, owner, parts + rank * SUMS_PITCH, column());
            if (owner != rank)
                return;
            inbox().await();
            part.template gather<CLUSTER, SUMS_PITCH>(parts, column());
        }
        write_row(part);
    }

    /* What is in memory before the previous kernel ends makes a guess at the first step's rows, and
     * any guess is harmless. */
    FORMAT_FUNCTION first_step guess_rows() {
        own = job.read_sight(token);
        first_step guess = {own.sequence, plan(), ABSENT};
        release_near_end(guess.step);
#pragma unroll 1
        for (u32 i = 0, step = guess.step; i < args.early_rounds && step < end;
             i++, step += round()) {
            const u32 located = locate(step, page_of(step));
            prefetch(located);
            guess.located = i ? guess.located : located;
        }
        return guess;
    }

    /* With a guess, the queries, the token's positions, their pages and the cache are all asked for
     * at once. A row past the last counts as the last. */
    FORMAT_FUNCTION void run() {
        if (!args.release_span)
            release_next_kernel();
        /* Passed between lanes, or else the compiler would read the slow special registers often.
         */
        query_slot = warp_largest(shared_address(dynamic_memory));
        warp = warp_largest(threadIdx.x / 32);
        lane = __shfl_sync(WHOLE_WARP, threadIdx.x % 32, threadIdx.x);
        start_stage();
        const u32 tile = gridDim.x - 1 - blockIdx.x; /* late tokens see the most, so start first */
        const u32 band_tiles = divide_up(args.band_rows, DECODE_ROWS), band = tile / band_tiles;
        const u32 first_row = band * args.band_rows + tile % band_tiles * DECODE_ROWS;
        const u32 last_row = min(first_row + DECODE_ROWS, (band + 1) * args.band_rows) - 1;
        const u32 row = first_row + query_row(), head = job.head_of(min(row, last_row));
        token = job.token_of(min(first_row + lane / 4, last_row));
        first_token = job.token_of(first_row);
        last_token = job.token_of(last_row);
        const float *given =
            (const float *)job.queries + job.query_of(min(row, last_row)) + column() * 2;
        if (column() == 0) {
            const u32 heads = gridDim.y * args.heads_per_kv;
            notes_of(query_row()).slope =
                args.alibi != 0 ? LOG2_E * alibi_slope(head, heads, args.alibi) : LOG2_E;
            notes_of(query_row()).output_at = job.output_of(row);
            noted_row() = row <= last_row ? row : ABSENT;
        }
        if constexpr (CLUSTER > 1)
            inbox().open(DECODE_ROWS * (VALUES + 2) * sizeof(float));
        const first_step guess = __CUDA_ARCH__ >= 900 && args.early_rounds
                                     ? guess_rows()
                                     : first_step{0, ABSENT, ABSENT};
        await_previous_kernel();
        float4 query[QUERY_LOADS];
        UNROLL
        for (u32 i = 0; i < QUERY_LOADS; i++)
            query[i] = (i * ROW_THREADS + lane % ROW_THREADS) * 4 < args.key_size
                           ? four_floats(given + i * ROW_THREADS * 4)
                           : float4{};
        own = job.read_sight(token);
        const float sink = job.sink_of(head);
        const u32 place = guess.step + lane % DECODE_STEP;
        u32 page = job.page_of(guess.sequence, place, guess.located != ABSENT);
        u32 next_page = job.page_of(guess.sequence, place + round(),
                                    guess.located != ABSENT && place + round() < args.capacity);
        if (__CUDA_ARCH__ >= 900) {
            fetch<false>(guess.located);
            fetch<true>(guess.located);
        }
        const u32 step = plan();
        if (step != guess.step || own.sequence != guess.sequence || guess.located == ABSENT) {
            page = page_of(step);
            next_page = page_of(step + round());
        }
        const u32 located = locate(step, page);
        if (__any_sync(WHOLE_WARP, located != guess.located)) {
            await_copies<0>();
            fetch<false>(located);
            fetch<true>(located);
        }
        stage_query(query, sink);
        __syncthreads();
        attend(step, located, next_page);
        release_next_kernel();
        start_stage();
        share_sums();
        __syncthreads();
        join();
    }
};

/* The bound on threads caps the registers, so that a block fits beside a matvec's. */
#define DECODING_KERNEL(name, keys, values, blocks, cluster, most_threads)                      \
    __launch_bounds__(most_threads, 1) name(ATTENTION_PARAMETERS) {                             \
        const attention_job job = ATTENTION_JOB(cluster);                                       \
        decoding<keys, values, blocks, cluster>{job, job.args,                                  \
                                                cache_copier(job.args.options & STREAMS_CACHE)} \
            .run();                                                                             \
    }
#define ALONE(name, keys, values, blocks, most_threads) \
    extern "C" __global__ void DECODING_KERNEL(name, keys, values, blocks, 1, most_threads)
#define CLUSTERED(size, cluster, most_threads)                 \
    extern "C" __global__ void __cluster_dims__(1, 1, cluster) \
        DECODING_KERNEL(attention_##size##_by_##cluster, size, size, false, cluster, most_threads)

ALONE(attention_64, 64, 64, false, 768)
ALONE(attention_128, 128, 128, false, 704)
ALONE(attention_256, 256, 256, false, 384)
ALONE(attention_latent, 576, 512, false, 256)
ALONE(attention_quantised_64, 64, 64, true, 768)
ALONE(attention_quantised_128, 128, 128, true, 640)
ALONE(attention_quantised_256, 256, 256, true, 384)
ALONE(attention_quantised_latent, 576, 512, true, 256)
#if __CUDA_ARCH__ == 900
CLUSTERED(64, 4, 768)
CLUSTERED(128, 2, 704)
CLUSTERED(128, 4, 704)
CLUSTERED(128, 8, 704)
CLUSTERED(256, 8, 384)
#endif
