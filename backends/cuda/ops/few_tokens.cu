/* Matmul for up to 32 tokens, on Ampere and later, which costs little more than reading the
 * weights.
 *
 * A warp keeps a chunk of the input's columns in registers, as f16. Tiles of rows arrive in the
 * thread block's ring, each warp multiplies its chunk of them on the tensor cores, and the warps'
 * sums are added up. Where the columns are more than one thread block holds, they are split among
 * several, and few_finish adds those up. Experts take the narrowest kernel, without splits. */
#include "backends/cuda/ops/basics.cuh"

#if __CUDA_ARCH__ >= 800
#include "backends/cuda/ops/few_experts.cuh"
#include "backends/cuda/ops/few_outputs.cuh"
#include "backends/cuda/ops/few_ring.cuh"
#include "backends/cuda/ops/row_halves.cuh"

/* What a warp needs to multiply its thread block's tiles. Global addresses are numbers here, and go
 * only to assembly: nvcc 13.0 never finishes a function that has both such a pointer and a
 * codebook. */
struct few_task {
    size_t packed, record;
    u32 record_floats;
    u32 own, first_sums, codebook; /* shared addresses: the warp's memory, and the first warp's */
    u32 warps;                     /* that have a chunk */
    u32 columns; /* from the warp's first to the row's end, or 0 without a chunk */
    u32 tokens;  /* of this group */
    u32 top;     /* where the chunk of the lane's first row is in a stage */
};

/* The lane's second row is `below` its first. Weights start at whole units, and 8 rows are whole
 * units. */
template <class Codes, u32 OCTETS>
FORMAT_FUNCTION void multiply_tile(const few_task &task, const held_input<OCTETS> &x, u32 stage,
                                   u32 below, floats<OCTETS> (&out)[4]) {
    const u32 lane = threadIdx.x % 4;
    const row_halves<Codes> top({stage + task.top, lane, task.codebook}, task.columns);
    const row_halves<Codes> bottom({stage + below + task.top, lane, task.codebook}, task.columns);
    float sums[OCTETS][4] = {};
    UNROLL
    for (u32 step = 0; step < 8; step++) {
        const u32 i = Codes::eight_of(step);
        const uint4 a = top.eight(i / 2, i % 2), b = bottom.eight(i / 2, i % 2);
        UNROLL
        for (u32 n = 0; n < OCTETS; n++)
            multiply_f16(sums[n], a.x, b.x, a.y, b.y, x.eights[n][i].x, x.eights[n][i].y);
        UNROLL
        for (u32 n = 0; n < OCTETS; n++)
            multiply_f16(sums[n], a.z, b.z, a.w, b.w, x.eights[n][i].z, x.eights[n][i].w);
    }
    UNROLL
    for (u32 i = 0; i < 4 * OCTETS; i++)
        out[i % 4].of[i / 4] = sums[i / 4][i % 4] * (i % 4 < 2 ? top.undo : bottom.undo) *
                               (i % 2 ? x.undo[i / 4].y : x.undo[i / 4].x);
}

/* A thread adds up one of each warp's 128 sums for a tile, into the record. */
template <u32 OCTETS> struct sum_adder {
    typedef floats<OCTETS> sums;
    const few_task &task;
    u32 at, token, place; /* the last is in the record, for the first tile */

    FORMAT_FUNCTION explicit sum_adder(const few_task &task)
        : task(task), at(threadIdx.x % 128), token(at % 4 * 2 + at / 32 % 2),
          place(token * task.record_floats + at / 4 % 8 + at / 64 * 8) {
    }

    FORMAT_FUNCTION void add(u32 tile) const {
        const u32 from = task.first_sums + (tile % 2 * 128 + at) * sizeof(sums);
        sums total = *shared_at<sums>(from);
        /* They come in fours, and those without a chunk leave zeros. */
        UNROLL
        for (u32 warp = 1; warp < FEW_WARPS(OCTETS); warp++) {
            if (warp % 4 == 0 && warp >= task.warps)
                break;
            const sums own = *shared_at<sums>(from + warp * FEW_WARP_BYTES(OCTETS));
            UNROLL
            for (u32 n = 0; n < OCTETS; n++)
                total.of[n] += own.of[n];
        }
        UNROLL
        for (u32 n = 0; n < OCTETS; n++) {
            const u32 to = place + 8 * n * task.record_floats + tile * FEW_TILE_ROWS;
            if (8 * n + token < task.tokens)
                asm volatile("st.f32 [%0], %1;" ::"l"(task.record + to * 4ull), "f"(total.of[n])
                             : "memory");
        }
    }
};

/* A tile's sums are added up after the next is multiplied, so the warps seldom wait for each other.
 * They take turns at that, four at a time.
 *
 * It is out of line, so that the compiler takes each type's apart. */
template <class Codes, u32 OCTETS>
__device__ __noinline__ void multiply_tiles(const few_task task, few_ring ring) {
    const held_input<OCTETS> x(*shared_at<warp_memory<OCTETS>>(task.own), task.packed,
                               task.columns ? task.tokens : 0, Codes::ALTERNATES,
                               [&] { ring.fetch(1, 1); });
    const sum_adder<OCTETS> adder(task);
    auto *kept = shared_at<floats<OCTETS>>(task.own) + threadIdx.x % 32;
#pragma unroll 1
    for (u32 i = 0; !task.columns && i < 8; i++)
        kept[i * 32] = {};
    const u32 fours = uniform(blockDim.x / 128);
    u32 turn = uniform(threadIdx.x / 128);
#pragma unroll 1
    for (u32 tile = 0;; tile++) {
        floats<OCTETS> sums[4];
        if (tile < ring.tiles) {
            const u32 stage = ring.await();
            if (task.columns)
                multiply_tile<Codes>(task, x, stage, 8 * ring.pitch, sums);
        }
        ring.await_all_done(tile - 1);
        if (tile && !turn)
            adder.add(tile - 1);
        if (tile == ring.tiles)
            return;
        turn = (turn ? turn : fours) - 1;
        UNROLL
        for (u32 i = 0; task.columns && i < 4; i++)
            kept[tile % 2 * 128 + i * 32] = sums[i];
        ring.done(tile);
    }
}

template <class Codes> FORMAT_FUNCTION void fill_codebook(u32 at) {
    if constexpr (Codes::ENTRIES != 0) {
#pragma unroll 4
        for (u32 i = threadIdx.x; i < Codes::ENTRIES; i += blockDim.x)
            ((decltype(Codes::entry(0)) *)(dynamic_memory + at))[i] = Codes::entry(i);
        __syncthreads();
    }
}

#define FEW_COMMON_TYPES(X) UNPACKED_TYPES(X) FEW_FLOAT_TYPES(X)

/* Calls `visit` with the type's codes. To save compiling, the rarer have only the narrowest kernel.
 */
#define CODES_CASE(NAME, name, ...) \
    case ID_##NAME:                 \
        return visit(name##_codes{});
template <u32 OCTETS, class Visit> FORMAT_FUNCTION void with_codes(u32 type, Visit visit) {
    switch (type) { FEW_COMMON_TYPES(CODES_CASE) }
    if constexpr (OCTETS == 1)
        switch (type) { FEW_OTHER_TYPES(CODES_CASE) }
}

/* A bit for each type whose lanes alternate. */
#define ALTERNATING_BIT(NAME, name, ...) | (byte_offset)name##_codes::ALTERNATES << ID_##NAME
constexpr byte_offset ALTERNATING_TYPES =
    0 FEW_COMMON_TYPES(ALTERNATING_BIT) FEW_OTHER_TYPES(ALTERNATING_BIT);

/* The warps that have a chunk. */
FORMAT_FUNCTION u32 busy_warps(const few_rows_args &args) {
    return min(args.chunks, divide_up(args.columns, FEW_CHUNK_COLUMNS) - blockIdx.y * args.chunks);
}

/* The sum of the squares of token `thread` % TOKENS, over the thread block's columns. */
template <u32 OCTETS>
FORMAT_FUNCTION float add_squares(const few_rows_args &args, u32 thread, u32 tokens) {
    constexpr u32 TOKENS = 8 * OCTETS;
    const auto *all = (const warp_memory<OCTETS> *)(dynamic_memory + FEW_WARPS_AT);
    const u32 token = thread % TOKENS;
    float squares = 0;
    UNROLL
    for (u32 first = 0; first < FEW_WARPS(OCTETS); first += 32 / TOKENS) {
        const u32 warp = first + thread % 32 / TOKENS;
        squares += warp < busy_warps(args) && token < tokens ? all[warp].squares[token] : 0;
    }
    UNROLL
    for (u32 apart = TOKENS; apart < 32; apart *= 2)
        squares += __shfl_xor_sync(WHOLE_WARP, squares, apart);
    return squares;
}

/* Eight lanes write a whole sector, for one token in each 8. It starts from shared memory, since no
 * registers are to spare. */
template <u32 OCTETS>
FORMAT_FUNCTION void finish_rows(const few_rows_args &args, unsigned char *scratch) {
    const few_target target = *(const few_target *)(dynamic_memory + FEW_TARGET_AT);
    const u32 thread = pinned(threadIdx.x), token = thread / 8 % 8;
    const u32 place =
        OCTETS == 1 ? __byte_perm(target.places.x, target.places.y, token) % 256 : token;
    const u32 end = args.splits == 1 ? target.rows : 0;
    u32 row = thread / 64 * 8 + thread % 8;
    floats<1> residuals[OCTETS] = {};
    const auto load = [&] {
        UNROLL
        for (u32 n = 0; n < OCTETS; n++) {
            few_outputs<1> output = {target, place + 8 * n, row};
            if (row < end && token + 8 * n < target.tokens)
                output.load();
            residuals[n] = output.residuals;
        }
    };
    if (target.residual)
        load(); /* while the last warps finish */
    const float squares = HAS(WITH_WEIGHT) ? add_squares<OCTETS>(args, thread, target.tokens) : 0;
    if (args.splits > 1) {
        if (thread < target.tokens)
            record_of(args, scratch, 8 * blockIdx.z + thread,
                      blockIdx.y)[args.tiles * FEW_TILE_ROWS] = squares;
        return;
    }
    float factors[OCTETS];
    UNROLL
    for (u32 n = 0; n < OCTETS; n++)
        factors[n] = __shfl_sync(WHOLE_WARP, factor_of(args, squares), token + 8 * n);
    const float *record = (const float *)(dynamic_memory + args.record_at);
    __syncthreads();
#pragma unroll 1
    while (row < end) {
        UNROLL
        for (u32 n = 0; n < OCTETS; n++) {
            const few_outputs<1> output = {target, place + 8 * n, row, residuals[n]};
            const float *sum =
                record + (token + 8 * n) * FEW_RECORD_FLOATS(args.tiles) + output.sums_at();
            if (token + 8 * n < target.tokens)
                output.store(args, {*sum}, {sum[target.gated * 8]}, factors[n]);
        }
        row += blockDim.x / 8;
        if (target.residual)
            load();
    }
}

template <u32 OCTETS>
FORMAT_FUNCTION void multiply_few(few_rows_buffers(BUFFER_PARAMETER) const few_rows_args &args) {
    const u32 memory = shared_address(dynamic_memory);
    few_ring::prepare(memory);
    release_next_kernel();
    few_rows rows(args);
    if (OCTETS == 1)
        rows.find_group(args, scratch);
    if (!rows.tokens)
        return;
    const few_weight &matrix = args.matrices[rows.index];
    const u32 first_chunk = blockIdx.y * args.chunks;
    const u32 warps = busy_warps(args);
    const u32 row_bytes = args.columns / 64 * matrix.chunk_bytes / 4;
    const u32 skipped = first_chunk * matrix.chunk_bytes;
    const byte_offset start = (byte_offset)(rows.skipped + rows.first) * row_bytes + skipped;
    const few_source source = {
        NTH(weight) + start, (rows.gated ? gate : NTH(weight) + 8 * row_bytes) + start,
        row_bytes,           min(warps * matrix.chunk_bytes, row_bytes - skipped),
        4 - rows.gated,      rows.count,
        rows.spread};
    few_ring ring(memory, memory + args.ring_at, matrix.stages, matrix.pitch, source);
    if (__CUDA_ARCH__ >= 900 && HAS(WITH_PACING))
        few_ring::pace();
    ring.fetch(0, 0);

    const u32 warp = uniform(threadIdx.x / 32), chunk = first_chunk + warp;
    const bool is_packed = OCTETS > 1 || HAS(WITH_PACKED_INPUT);
    float *record = args.splits > 1 ? record_of(args, scratch, 8 * rows.octet, blockIdx.y)
                                    : (float *)(dynamic_memory + args.record_at);
    few_task task;
    task.packed = is_packed ? (size_t)packed_at(args, scratch, chunk, rows.octet) : 0;
    task.record = (size_t)record;
    task.record_floats = FEW_RECORD_FLOATS(args.tiles);
    task.first_sums = memory + FEW_WARPS_AT;
    task.own = task.first_sums + warp * FEW_WARP_BYTES(OCTETS);
    task.codebook = memory + args.codebook_at;
    task.warps = warps;
    task.columns = warp < warps ? args.columns - chunk * FEW_CHUNK_COLUMNS : 0;
    task.tokens = rows.tokens;
    task.top = pinned(ring.place_of(source, threadIdx.x % 32 / 4) + warp * matrix.chunk_bytes);
    if (OCTETS == 1 && HAS(WITH_CODEBOOK))
        with_codes<1>(matrix.type,
                      [&](auto codes) { fill_codebook<decltype(codes)>(args.codebook_at); });
    auto note_target = [&] {
        if (threadIdx.x == 0)
            *(few_target *)(dynamic_memory + FEW_TARGET_AT) = target_of(BUFFERS args, rows);
    };
    if (is_packed)
        note_target();
    else
        stage_input(*shared_at<warp_memory<1>>(task.own), args, chunk,
                    ALTERNATING_TYPES >> matrix.type & 1, (const float *)input,
                    (const float *)norm_weight, [&] {
                        ring.fetch(1, 1);
                        note_target();
                    });
    with_codes<OCTETS>(matrix.type,
                       [&](auto codes) { multiply_tiles<decltype(codes), OCTETS>(task, ring); });

    finish_rows<OCTETS>(args, scratch);
}

/* The registers leave room for few_pack or few_add_splits to wait beside it. */
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
#define FEW_BOUNDS(octets, registers) __maxnreg__(registers)
#else
#define FEW_BOUNDS(octets, registers) __launch_bounds__(FEW_WARPS(octets) * 32, 1)
#endif
#define FEW_KERNEL(tokens, registers)                                                         \
    extern "C" __global__ void FEW_BOUNDS(tokens / 8, registers)                              \
        few_tokens_##tokens(few_rows_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(few_rows)) { \
        multiply_few<tokens / 8>(BUFFERS scalars_of(passed));                                 \
    }
FEW_KERNEL(8, 104)
FEW_KERNEL(16, 120)
FEW_KERNEL(32, 224)

#endif
