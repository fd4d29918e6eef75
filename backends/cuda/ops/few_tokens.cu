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
    u32 columns;     /* from the warp's first to the row's end, or 0 without a chunk */
    u32 tokens;      /* of this group */
    u32 top, bottom; /* where the lane's two rows' chunks are in a stage */
};

/* Such as one of a lane's four sums, for each 8 tokens. */
template <u32 COUNT> struct alignas(4 * COUNT) floats { float of[COUNT]; };

template <class Codes, u32 OCTETS>
FORMAT_FUNCTION void multiply_tile(const few_task &task, const held_input<OCTETS> &x, u32 stage,
                                   floats<OCTETS> (&out)[4]) {
    const u32 lane = threadIdx.x % 4;
    const row_halves<Codes> top({stage + task.top, lane, task.codebook}, task.columns);
    const row_halves<Codes> bottom({stage + task.bottom, lane, task.codebook}, task.columns);
    float sums[OCTETS][4] = {};
    UNROLL
    for (u32 i = 0; i < 8; i++) {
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

/* Adds up sum number `at` of each warp's 128 for a tile, into the record. */
template <u32 OCTETS> FORMAT_FUNCTION void add_warps(const few_task &task, u32 tile, u32 at) {
    typedef floats<OCTETS> sums;
    const u32 from = task.first_sums + (tile % 2 * 128 + at) * sizeof(sums);
    sums total = *shared_at<sums>(from);
    auto add = [&](u32 warp) {
        const sums own = *shared_at<sums>(from + warp * FEW_WARP_BYTES(OCTETS));
        UNROLL
        for (u32 n = 0; n < OCTETS; n++)
            total.of[n] += own.of[n];
    };
    /* They come in fours, and those without a chunk leave zeros. */
    UNROLL
    for (u32 warp = 1; warp < FEW_WARPS(OCTETS); warp++) {
        if (warp % 4 == 0 && warp >= task.warps)
            break;
        add(warp);
    }
    const u32 token = at % 4 * 2 + at / 32 % 2,
              row = tile * FEW_TILE_ROWS + at / 4 % 8 + at / 64 * 8;
    UNROLL
    for (u32 n = 0; n < OCTETS; n++)
        if (8 * n + token < task.tokens)
            asm volatile("st.f32 [%0], %1;" ::"l"(
                             task.record + ((8 * n + token) * task.record_floats + row) * 4ull),
                         "f"(total.of[n])
                         : "memory");
}

/* A tile's sums are added up after the next is multiplied, so the warps seldom wait for each other.
 * They take turns at that, four at a time.
 *
 * It is out of line, so that the compiler takes each type's apart. */
template <class Codes, u32 OCTETS>
__device__ __noinline__ void multiply_tiles(const few_task task, few_ring ring) {
    const held_input<OCTETS> x(*shared_at<warp_memory<OCTETS>>(task.own), task.packed,
                               task.columns ? task.tokens : 0, Codes::ALTERNATES);
    u32 duty = threadIdx.x;
#pragma unroll 1
    for (u32 tile = 0; tile <= ring.tiles; tile++) {
        floats<OCTETS> sums[4] = {};
        if (tile < ring.tiles) {
            const u32 stage = ring.await(tile);
            if (task.columns)
                multiply_tile<Codes>(task, x, stage, sums);
        }
        ring.await_all_done(tile - 1);
        if (tile && duty < 128)
            add_warps<OCTETS>(task, tile - 1, duty);
        duty += (duty < 128 ? blockDim.x : 0) - 128;
        UNROLL
        for (u32 i = 0; i < 4; i++)
            shared_at<floats<OCTETS>>(task.own)[tile % 2 * 128 + i * 32 + threadIdx.x % 32] =
                sums[i];
        ring.done();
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

/* A thread block's rows and tokens. */
struct few_rows {
    u32 index, gated, first, count;
    u32 tokens, octet = 0, skipped = 0; /* the last is the rows of the experts before its own */
    bool is_known = true, is_listed = false;
    uint2 pairs;

    FORMAT_FUNCTION explicit few_rows(const few_rows_args &args) {
        const u32 ends[] = {args.matrices[0].end_block, args.matrices[1].end_block};
        index = (blockIdx.x >= ends[0]) + (blockIdx.x >= ends[1]);
        gated = !index && HAS(WITH_GATE_WEIGHT);
        const u32 most = args.tiles * FEW_TILE_ROWS >> gated;
        first = (blockIdx.x - (index == 0 ? 0 : index == 1 ? ends[0] : ends[1])) * most;
        count = min(most, args.matrices[index].rows - first);
        tokens = args.tokens;
    }

    /* Only the narrowest kernel takes them a group at a time. */
    FORMAT_FUNCTION void find_group(const few_rows_args &args, const unsigned char *scratch) {
        octet = blockIdx.z;
        tokens = min(args.tokens - 8 * octet, 8);
        if (!HAS(WITH_IDS))
            return;
        await_previous_kernel();
        const uint4 group = __ldcg((const uint4 *)(scratch + args.groups_at) + blockIdx.z);
        is_listed = true;
        is_known = uniform(group.x) < args.experts;
        skipped = is_known ? uniform(group.x) * args.matrices[index].rows : 0;
        tokens = uniform(group.y);
        pairs = {uniform(group.z), uniform(group.w)};
        octet = pairs.x % 256;
    }

    /* Among all of the op's. */
    FORMAT_FUNCTION u32 place_of(u32 token) const {
        return is_listed ? __byte_perm(pairs.x, pairs.y, token) % 256 : 8 * octet + token;
    }
};

#define NTH(name) (rows.index == 0 ? name##0 : rows.index == 1 ? name##1 : name##2)

FORMAT_FUNCTION float *record_of(const few_rows_args &args, unsigned char *scratch, u32 token,
                                 u32 split) {
    return (float *)(scratch + args.record_at) +
           ((split * gridDim.x + blockIdx.x) * args.tokens + token) * FEW_RECORD_FLOATS(args.tiles);
}

/* COUNT neighbouring outputs. `at` counts such runs through a group's tokens, and is small enough
 * to divide as a float. */
template <u32 COUNT> struct few_outputs {
    typedef floats<COUNT> run;
    u32 token, row;
    u32 count; /* of them that are rows */
    float *to;
    const float *residuals_at, *biases_at;
    float residuals[COUNT], scale;

    FORMAT_FUNCTION few_outputs(few_rows_buffers(BUFFER_PARAMETER) const few_rows_args &args,
                                const few_rows &rows, u32 at) {
        const u32 runs = divide_up(rows.count, COUNT);
        token = (u32)__fdividef(at + 0.5f, runs);
        row = (at - token * runs) * COUNT;
        count = rows.count - row;
        const few_weight &matrix = args.matrices[rows.index];
        const u32 place = rows.place_of(token), own = rows.first + row;
        to = (float *)NTH(output) + (place * matrix.output_stride + own);
        residuals_at = !rows.index && HAS(WITH_RESIDUAL)
                           ? (const float *)residual + (place * args.residual_stride + own)
                           : nullptr;
        biases_at = HAS(WITH_BIAS_OF(rows.index)) ? (const float *)NTH(bias) + (rows.skipped + own)
                                                  : nullptr;
        scale = matrix.scale;
    }

    FORMAT_FUNCTION void load() {
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            residuals[i] = residuals_at && (i == 0 || i < count) ? residuals_at[i] : 0;
    }

    /* Of the sums in a token's record. The gate's are 8 further on. */
    FORMAT_FUNCTION u32 place(const few_rows &rows) const {
        return rows.gated ? row + row / 8 * 8 : row;
    }

    /* Applies the fusions. */
    FORMAT_FUNCTION void store(const few_rows_args &args, const few_rows &rows, run sums, run gates,
                               float squares) const {
        const float variance = __fdividef(squares, args.columns) + args.epsilon;
        const float factor = 0x1p24f * (!HAS(WITH_WEIGHT) ? 1
                                        : variance == 0   ? 0
                                                          : rsqrtf(variance));
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            sums.of[i] = sums.of[i] * factor * scale;
        if (biases_at) {
            UNROLL
            for (u32 i = 0; i < COUNT; i++)
                sums.of[i] += biases_at[min(i, count - 1)];
        }
        if (rows.gated) {
            UNROLL
            for (u32 i = 0; i < COUNT; i++)
                sums.of[i] *=
                    activate_quickly(gates.of[i] * factor * args.gate_scale, HAS(WITH_GELU));
        }
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            if (i == 0 || i < count)
                to[i] = (rows.is_known ? sums.of[i] : 0) + residuals[i];
    }
};

#define BUFFERS few_rows_buffers(BUFFER_ARGUMENT)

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
    const u32 warps =
        min(args.chunks, (args.columns + FEW_CHUNK_COLUMNS - 1) / FEW_CHUNK_COLUMNS - first_chunk);
    const u32 row_bytes = args.columns / 64 * matrix.chunk_bytes / 4;
    const u32 skipped = first_chunk * matrix.chunk_bytes;
    const byte_offset start = (byte_offset)(rows.skipped + rows.first) * row_bytes + skipped;
    const few_source source = {
        NTH(weight) + start, (rows.gated ? gate : NTH(weight) + 8 * row_bytes) + start,
        row_bytes,           min(warps * matrix.chunk_bytes, row_bytes - skipped),
        4 - rows.gated,      rows.count};
    few_ring ring(memory, memory + args.ring_at, matrix.stages, matrix.pitch, source);
    ring.fetch();

    const u32 warp = uniform(threadIdx.x / 32), chunk = first_chunk + warp;
    const bool is_packed = OCTETS > 1 || HAS(WITH_PACKED_INPUT);
    float *own_record = (float *)(dynamic_memory + args.record_at);
    float *record =
        args.splits > 1 ? record_of(args, scratch, 8 * rows.octet, blockIdx.y) : own_record;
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
    task.bottom =
        pinned(ring.place_of(source, threadIdx.x % 32 / 4 + 8) + warp * matrix.chunk_bytes);
    if (OCTETS == 1 && HAS(WITH_CODEBOOK))
        with_codes<1>(matrix.type,
                      [&](auto codes) { fill_codebook<decltype(codes)>(args.codebook_at); });
    if (!is_packed)
        stage_input(*shared_at<warp_memory<1>>(task.own), args, chunk,
                    ALTERNATING_TYPES >> matrix.type & 1, (const float *)input,
                    (const float *)norm_weight);
    with_codes<OCTETS>(matrix.type,
                       [&](auto codes) { multiply_tiles<decltype(codes), OCTETS>(task, ring); });

    /* The first outputs' residuals load while the last warps finish. */
    constexpr u32 COUNT = OCTETS == 1 ? 1 : 4;
    few_outputs<COUNT> outputs(BUFFERS args, rows, threadIdx.x);
    if (args.splits == 1 && outputs.token < task.tokens)
        outputs.load();
    const auto *all = shared_at<warp_memory<OCTETS>>(task.first_sums);
#pragma unroll 1
    for (u32 token = warp; HAS(WITH_WEIGHT) && token < task.tokens; token += blockDim.x / 32) {
        const u32 other = threadIdx.x % 16;
        record[token * task.record_floats + args.tiles * FEW_TILE_ROWS] =
            warp_reduce<16>(other < warps ? all[other].squares[token] : 0, add_values());
    }
    if (args.splits > 1)
        return;
    __syncthreads();
#pragma unroll 1
    for (u32 next = threadIdx.x + blockDim.x; outputs.token < task.tokens; next += blockDim.x) {
        const float *own = own_record + outputs.token * task.record_floats;
        const floats<COUNT> *sums = (const floats<COUNT> *)(own + outputs.place(rows));
        outputs.store(args, rows, *sums, sums[rows.gated * 8 / COUNT],
                      HAS(WITH_WEIGHT) ? own[args.tiles * FEW_TILE_ROWS] : 0);
        outputs = few_outputs<COUNT>(BUFFERS args, rows, next);
        if (outputs.token < task.tokens)
            outputs.load();
    }
}

/* The registers leave room for few_pack or few_finish to wait beside it. */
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
FEW_KERNEL(32, 216)

/* With 32 registers, it fits beside the widest product. A turn loads two runs: a split's sums and
 * its gate's, or two splits' sums. */
extern "C" __global__ void __launch_bounds__(FEW_SMALL_THREADS, __CUDA_ARCH__ == 900 ? 12 : 1)
    few_finish(few_rows_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(few_rows)) {
    const few_rows_args &args = scalars_of(passed);
    const few_rows rows(args);
    release_next_kernel();
    few_outputs<4> outputs(BUFFERS args, rows, blockIdx.y * FEW_SMALL_THREADS + threadIdx.x);
    const u32 apart = gridDim.x * args.tokens * FEW_RECORD_FLOATS(args.tiles);
    const u32 second = rows.gated ? 8 : apart, each_turn = 2 - rows.gated;
    const u32 squares_at = args.tiles * FEW_TILE_ROWS - outputs.place(rows);
    const float *record = record_of(args, scratch, outputs.token, 0) + outputs.place(rows);
    asm volatile("" : "+l"(record), "+l"(outputs.to)); /* worked out before the wait */
    __builtin_assume(__isGlobal(record) && __isGlobal(outputs.to));
    await_previous_kernel();
    if (outputs.token >= args.tokens)
        return;
    outputs.load();
    floats<4> sums[2] = {};
    float squares = 0;
#pragma unroll 1
    for (int left = args.splits; left > 0; left -= 2 * each_turn, record += 2 * each_turn * apart) {
        floats<4> parts[4] = {};
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            const float *from = record + (i / 2 * each_turn * apart + i % 2 * second);
            if ((int)(i >> rows.gated) < left)
                parts[i] = *(const floats<4> *)from;
            if ((int)(i >> rows.gated) < left && !(i & rows.gated) && HAS(WITH_WEIGHT))
                squares += from[squares_at];
        }
        UNROLL
        for (u32 i = 0; i < 16; i++)
            sums[i / 4 % 2].of[i % 4] += parts[i / 4].of[i % 4];
    }
    UNROLL
    for (u32 i = 0; i < 4; i++)
        sums[0].of[i] += rows.gated ? 0 : sums[1].of[i];
    outputs.store(args, rows, sums[0], sums[1], squares);
}
#endif
