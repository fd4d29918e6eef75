/* The warps that feed a prompt's products: they choose the tiles, fetch them, and find out what
 * each needs. */
#pragma once

#include "backends/cuda/ops/prefill_block.cuh"

/* Sixteen bytes to a shared address. */
FORMAT_FUNCTION void copy_or_zero(u32 to, const void *from, bool is_there) {
    asm volatile("{ .reg .pred absent;\nsetp.eq.u32 absent, %2, 0;\n"
                 "cp.async.cg.shared.global [%0], [%1], 16, absent; }" ::"r"(to),
                 "l"(from), "r"((u32)is_there)
                 : "memory");
}

/* One takes the keys and one the values, and each works out the same tiles for itself. */
template <u32 SIZE> struct fetching_warp : prompt_block<SIZE> {
    using block = prompt_block<SIZE>;
    using block::args, block::job, block::shared, block::TILE;

    u32 from, to;               /* the run's rows */
    u32 start, end;             /* the positions that some of them see */
    u32 plain_start, plain_end; /* and that all do */
    u32 has_gaps;               /* which none sees, and which may hold anything */

    FORMAT_FUNCTION void measure_run() {
        const u32 lane = threadIdx.x % 32;
        to = this->row_count;
#pragma unroll 1
        for (u32 row = from + lane; row < to; row += 32)
            to = shared.sequences[row] == shared.sequences[from] ? to : row;
        to = warp_smallest(to);
        start = plain_end = args.capacity;
        end = plain_start = has_gaps = 0;
#pragma unroll 1
        for (u32 row = from + lane; row < to; row += 32) {
            const uint2 span = shared.spans[row], before = shared.spans[row - (row > from)];
            has_gaps |= span.x > before.y || span.y < before.x ||
                        (span.x == span.y) != (before.x == before.y);
            if (span.x < span.y) {
                start = min(start, span.x);
                end = max(end, span.y);
                plain_start = max(plain_start, span.x);
                plain_end = min(plain_end, span.y);
            }
        }
        start = warp_smallest(start);
        end = warp_largest(end);
        plain_start = warp_largest(plain_start);
        plain_end = warp_smallest(plain_end);
        has_gaps = __any_sync(WHOLE_WARP, has_gaps);
    }

    FORMAT_FUNCTION bool is_hidden(u32 tile) const {
        if (!this->ragged && !has_gaps)
            return false;
        bool sees = false;
#pragma unroll 1
        for (u32 row = from + threadIdx.x % 32; row < to; row += 32) {
            const uint2 span = shared.spans[row];
            const u32 token = this->first_token + shared.tokens[row];
            if (tile < span.y && tile + TILE > span.x)
                sees |= !this->ragged || (job.sees_tile(token, tile) |
                                          job.sees_tile(token, min(tile + TILE, span.y) - 1));
        }
        return !__any_sync(WHOLE_WARP, sees);
    }

    FORMAT_FUNCTION void locate(bool is_values, u32 tile, u32 (&located)[TILE / 32]) const {
        const u32 first = tile + threadIdx.x % 32;
        u32 seen = 0;
#pragma unroll 1
        for (u32 row = from; row < (has_gaps ? to : from + 1); row++) {
            const uint2 span = has_gaps ? shared.spans[row] : uint2{start, end};
            UNROLL
            for (u32 i = 0; i < TILE / 32; i++)
                seen |= (first + i * 32 >= span.x && first + i * 32 < span.y) << i;
        }
        UNROLL
        for (u32 i = 0; i < TILE / 32; i++)
            located[i] = job.page_of(shared.sequences[from], first + i * 32, seen >> i & 1);
        __syncwarp();
        UNROLL
        for (u32 i = 0; i < TILE / 32; i++)
            shared.located[is_values][i * 32 + threadIdx.x % 32] = located[i] =
                job.locate(is_values, located[i], first + i * 32, seen >> i & 1);
        __syncwarp();
    }

    /* Eight lanes copy a line, and have a quarter of the rows. What is absent becomes zeros. */
    FORMAT_FUNCTION void fetch(bool is_values, u32 stage) const {
        const u32 lane = threadIdx.x % 32, first = lane / 8 * TILE / 4;
        const u32 place = stage + unit_at<TILE>(first, lane % 8);
        const unsigned char *cache = (is_values ? job.values : job.keys) + lane % 8 * 16;
        UNROLL
        for (u32 i = 0; i < TILE / 4; i += 4) {
            const uint4 four = *(const uint4 *)&shared.located[is_values][first + i];
            const u32 rows[] = {four.x, four.y, four.z, four.w};
            UNROLL
            for (u32 j = 0; j < SIZE / 16; j++) {
                const u32 row = i + j / (SIZE / 64), line = j % (SIZE / 64), at = rows[row % 4];
                copy_or_zero((place ^ row % 8 * 16) + (line * TILE + row) * 128,
                             cache + at * 2ull + line * 128,
                             at != ABSENT && line * 64 + lane % 8 * 8 < args.key_size);
            }
        }
    }

    /* The same where all are there, at even steps. A warp can barely keep up otherwise. */
    FORMAT_FUNCTION void fetch_whole(bool is_values, u32 stage, u32 tile) const {
        const u32 lane = threadIdx.x % 32, place = stage + unit_at<TILE>(lane / 8, lane % 8);
        const u32 stride = is_values ? args.values_s2 : args.keys_s2;
        const unsigned char *first =
            (is_values ? job.values : job.keys) + lane % 8 * 16 +
            job.locate(is_values, shared.sequences[from], tile + lane / 8, true) * 2ull;
        UNROLL
        for (u32 i = 0; i < TILE; i += 4) {
            UNROLL
            for (u32 line = 0; line < SIZE / 64; line++)
                copy_async((place ^ i % 8 * 16) + (line * TILE + i) * 128,
                           first + (byte_offset)stride * (i * 2) + line * 128);
        }
    }

    FORMAT_FUNCTION void write_note(u32 turn, u32 note, const u32 (&located)[TILE / 32]) const {
        UNROLL
        for (u32 i = 0; i < TILE / 32; i++) {
            const u32 present = __ballot_sync(WHOLE_WARP, located[i] != ABSENT);
            note |= present == WHOLE_WARP || note & ENDS_RUN ? 0 : HAS_EDGES;
            if (threadIdx.x % 32 == 0)
                shared.present[turn % block::KEY_STAGES][i] = present;
        }
        if (threadIdx.x % 32 == 0) {
            shared.notes[turn % block::KEY_STAGES] = note;
            shared.keys_fetched.of(turn).arrive();
        }
    }

    /* Splits take the tiles in turn. */
    FORMAT_FUNCTION void run(bool is_values) {
        u32 turn = 0;
#pragma unroll 1
        for (from = 0; from < this->row_count; from = to) {
            measure_run();
#pragma unroll 1
            for (u32 tile = (start / TILE + blockIdx.z) * TILE;; tile += gridDim.z * TILE) {
                const bool ends = tile >= end || start >= end;
                if (ends && is_values)
                    break;
                if (!ends && is_hidden(tile))
                    continue;
                const bool is_whole = !ends && !has_gaps && tile >= start && tile + TILE <= end &&
                                      !args.paging && args.key_size == SIZE;
                u32 located[TILE / 32] = {};
                if (!is_whole)
                    locate(is_values, tile, located);
                if (is_values) {
                    shared.values_used.await(turn, 1);
                } else {
                    const bool has_edges =
                        args.soft_cap != 0 || tile < plain_start || tile + TILE > plain_end;
                    shared.keys_used.await(turn, 1);
                    write_note(turn, ends ? ENDS_RUN | to : tile | has_edges * HAS_EDGES, located);
                }
                const u32 stage = is_values ? block::values_at(turn) : block::keys_at(turn);
                if (is_whole)
                    fetch_whole(is_values, stage, tile);
                else if (!ends)
                    fetch(is_values, stage);
                (is_values ? shared.values_fetched.of(turn) : shared.keys_fetched.of(turn))
                    .arrive_with_copies();
                turn++;
                if (ends)
                    break;
            }
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
    }
};

/* Each of two takes half of a tile's keys. A lane has the same elements of every fourth, and the
 * largest sums of each lane's add up to no less than any key's. */
template <u32 SIZE> struct inspecting_warp : prompt_block<SIZE> {
    using block = prompt_block<SIZE>;
    using block::args, block::job, block::shared, block::TILE;

    u32 deviations[SIZE / 64][4]; /* pairs of halves */

    FORMAT_FUNCTION void await_deviations() {
        shared.queries_staged.await(0);
        auto root = [&](u32 i) {
            float x = __uint_as_float(shared.variances[i]);
            asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
            return x;
        };
        UNROLL
        for (u32 i = 0; i < SIZE / 16; i++) {
            const u32 at = i / 4 * 64 + threadIdx.x % 8 * 8 + i % 4 * 2;
            deviations[i / 4][i % 4] = pack_f16(root(at), root(at + 1));
        }
    }

    /* An overflow or a NaN counts as too much. */
    FORMAT_FUNCTION bool deviates(u32 stage) const {
        const u32 lane = threadIdx.x % 32;
        const u32 place = stage + unit_at<TILE>(this->warp % 2 * TILE / 2 + lane / 8, lane % 8);
        u32 most = 0;
        UNROLL
        for (u32 i = 0; i < TILE / 2; i += 4) {
            u32 sum = 0;
            UNROLL
            for (u32 line = 0; line < SIZE / 64; line++) {
                const uint4 key = *shared_at<uint4>((place ^ i % 8 * 16) + (line * TILE + i) * 128);
                const u32 pairs[] = {key.x, key.y, key.z, key.w};
                UNROLL
                for (u32 j = 0; j < 4; j++)
                    asm("{ .reg .b32 error;\nmul.rn.f16x2 error, %1, %2;\n"
                        "fma.rn.f16x2 %0, error, error, %0; }"
                        : "+r"(sum)
                        : "r"(pairs[j]), "r"(deviations[line][j]));
            }
            asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(most) : "r"(sum));
        }
        const float own = float_from_half(most) + float_from_half(most >> 16);
        return __any_sync(WHOLE_WARP, !(warp_reduce<8>(own, add_values()) <= 1));
    }

    /* Most of a ragged mask's tiles are all zeros, or all hidden. This one is within the capacity.
     */
    FORMAT_FUNCTION bool is_biased(u32 tile) const {
        if (((u32)(size_t)job.mask | args.mask_s1 * 2) % 16)
            return true;
        const u32 last = shared.tokens[this->row_count - 1], thread = threadIdx.x % 64;
        u32 bits = 0;
#pragma unroll 1
        for (u32 first = thread / (TILE / 8); first <= last; first += 4 * 512 / TILE) {
            UNROLL
            for (u32 i = 0; i < 4; i++) {
                const u32 token = this->first_token + min(first + i * 512 / TILE, last);
                const uint4 eight =
                    ((const uint4 *)(job.biases_of(token) + tile))[thread % (TILE / 8)];
                bits |= eight.x | eight.y | eight.z | eight.w;
            }
        }
        return __any_sync(WHOLE_WARP, bits & 0x7fff7fff);
    }

    FORMAT_FUNCTION void run() {
        await_deviations();
#pragma unroll 1
        for (u32 turn = 0, note = 0; note != (ENDS_RUN | this->row_count); turn++) {
            u32 *noted = &shared.notes[turn % block::KEY_STAGES];
            shared.keys_fetched.await(turn);
            note = __shfl_sync(WHOLE_WARP, threadIdx.x % 32 ? 0 : atomicOr(noted, 0), 0);
            if (!(note & ENDS_RUN)) {
                u32 found = deviates(block::keys_at(turn)) ? NEEDS_BOTH_HALVES : 0;
                if (this->ragged && !(note & HAS_EDGES) && is_biased(note & -TILE))
                    found |= HAS_EDGES;
                if (found && threadIdx.x % 32 == 0)
                    atomicOr(noted, found);
            }
            publish_tile();
            shared.keys_inspected.of(turn).arrive();
        }
    }
};
