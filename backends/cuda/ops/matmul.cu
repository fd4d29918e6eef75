/* Matmul on tensor cores, for Ampere and later. One kernel packs the input. The next unpacks
 * weights into registers, multiplies, and applies the fusions; but where the columns are split, or
 * the output is not aligned, a third adds up and applies them. With experts, one before them all
 * groups the tokens, so that each expert is read once for a tile of its own. */
#include "backends/cuda/ops/basics.cuh"

#if __CUDA_ARCH__ >= 800
#include "backends/cuda/ops/tile_overflow.cuh"
#include "backends/cuda/ops/tile_rings.cuh"

/* The signatures order the parameters, and this gives them their types. */
struct pointers {
    const unsigned char *weight, *gate;
    const float *input, *norm_weight, *partial, *bias, *residual;
    const u32 *ids;
    u32 *groups;
    uint4 *packed;
    float *scales, *output;
};
#define PARAMETER(name) decltype(pointers::name) name,

/* A kernel lets the next start only once what it needs is there, so that its siblings, which need
 * the same, run beside it. */
FORMAT_FUNCTION void await_inputs(bool is_sibling) {
    if (!is_sibling)
        await_previous_kernel();
    release_next_kernel();
}

/* A kernel's end must imply the end of all before it. */
FORMAT_FUNCTION void await_siblings() {
    if (blockIdx.x + 1 == gridDim.x && blockIdx.y + 1 == gridDim.y && blockIdx.z + 1 == gridDim.z)
        await_previous_kernel();
}

/* A counting sort, by one thread block. A token's result does not depend on its place. */
extern "C" __global__ void __launch_bounds__(GROUPING_THREADS)
    matmul_group(matmul_group_buffers(PARAMETER) SCALARS_PARAMETER(matmul_group)) {
    const matmul_group_args &args = scalars_of(passed);
    __shared__ u32 counts[GROUPING_THREADS], starts[GROUPING_THREADS], warp_totals[32];
    auto expert_of = [&](u32 token) {
        return min(ids[token / args.slots * args.ids_s1 + token % args.slots], args.experts);
    };
    counts[threadIdx.x] = 0;
    release_next_kernel();
    await_previous_kernel();
    __syncthreads();
    for (u32 token = threadIdx.x; token < args.tokens; token += GROUPING_THREADS)
        atomicAdd(&counts[expert_of(token)], 1);
    __syncthreads();

    /* One sum counts tokens in its high half and tiles in its low one. */
    const u32 lane = threadIdx.x % 32;
    const u32 count = counts[threadIdx.x], tiles = divide_up(count, args.tile);
    u32 end = count << 16 | tiles;
    UNROLL
    for (u32 distance = 1; distance < 32; distance *= 2) {
        const u32 earlier = __shfl_up_sync(WHOLE_WARP, end, distance);
        end += lane >= distance ? earlier : 0;
    }
    if (lane == 31)
        warp_totals[threadIdx.x / 32] = end;
    __syncthreads();
    end += __reduce_add_sync(WHOLE_WARP, lane < threadIdx.x / 32 ? warp_totals[lane] : 0);
    const u32 used = __reduce_add_sync(WHOLE_WARP, warp_totals[lane]) & 0xffff;
    const u32 start = (end >> 16) - count;
    for (u32 i = 0; i < tiles; i++)
        ((uint4 *)groups)[(end & 0xffff) - tiles + i] = {threadIdx.x, start + i * args.tile,
                                                         min(count - i * args.tile, args.tile)};
    for (u32 tile = used + threadIdx.x; tile < args.tiles; tile += GROUPING_THREADS)
        ((uint4 *)groups)[tile] = {};
    starts[threadIdx.x] = start;
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (u32 token = threadIdx.x; token < args.tokens; token += GROUPING_THREADS) {
        const u32 expert = expert_of(token), rank = atomicAdd(&counts[expert], 1);
        groups[MEMBERS_AT(args) + starts[expert] + rank] = token;
        groups[PLACES_AT(args) + token] = (starts[expert] + rank) * 8 + rank % 8;
    }
}

/* One token a thread block, which stays in registers as far as it fits. */
extern "C" __global__ void __launch_bounds__(MATMUL_PACK_THREADS, 2)
    matmul_pack(matmul_pack_buffers(PARAMETER) SCALARS_PARAMETER(matmul_pack)) {
    const matmul_pack_args &args = scalars_of(passed);
    constexpr u32 KEPT = MATMUL_PACK_KEPT / 4;
    __shared__ float2 parts[MATMUL_PACK_THREADS / 32];
    const u32 quads = args.columns / 4, lane = threadIdx.x % 32;
    input += (byte_offset)(blockIdx.x / args.slots) * args.input_s2 +
             blockIdx.x % args.slots * args.input_s1;
    await_inputs(HAS(WITH_SIBLING));
    const u32 entry =
        HAS(WITH_IDS) ? groups[PLACES_AT(args) + blockIdx.x] : blockIdx.x * 8 + blockIdx.x % 8;

    float squares = 0, peak = 0;
    const auto read = [&](u32 i) {
        return i < quads ? __ldcg((const float4 *)input + i) : float4{};
    };
    const auto weigh = [&](float4 v, u32 i) {
        const float4 w =
            HAS(WITH_WEIGHT) && i < quads ? ((const float4 *)norm_weight)[i] : float4{1, 1, 1, 1};
        const float4 x = {v.x * w.x, v.y * w.y, v.z * w.z, v.w * w.w};
        squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
        peak = fmaxf(fmaxf(peak, fmaxf(fabsf(x.x), fabsf(x.y))), fmaxf(fabsf(x.z), fabsf(x.w)));
        return x;
    };
#pragma unroll 4
    for (u32 i = KEPT * blockDim.x + threadIdx.x; i < quads; i += blockDim.x)
        weigh(read(i), i);
    float4 kept[KEPT];
    UNROLL
    for (u32 k = 0; k < KEPT; k++)
        kept[k] = read(k * blockDim.x + threadIdx.x);
    UNROLL
    for (u32 k = 0; k < KEPT; k++)
        kept[k] = weigh(kept[k], k * blockDim.x + threadIdx.x);
    const float2 own = {warp_reduce(squares, add_values()),
                        __uint_as_float(warp_largest(__float_as_uint(peak)))};
    if (lane == 0)
        parts[threadIdx.x / 32] = own;
    __syncthreads();
    const float2 part = lane < blockDim.x / 32 ? parts[lane] : float2{};
    const f16_scaling scaling(__uint_as_float(warp_largest(__float_as_uint(part.y))));

    /* A 16-byte unit holds a pair of columns for each lane of a quad. Where a lane takes more than
     * a pair, threads `apart` exchange one, and their places swap that bit with the lowest. */
    const u32 apart = args.packing == PACK_EIGHTS ? 2 : args.packing == PACK_FOURS;
    const u32 swap = (lane ^ lane >> apart) & 1 ? 1 | 1 << apart : 0;
    const auto unit_at = [&](u32 unit) {
        return packed + ((unit / 8 * args.tokens + entry / 8) * 8 + (unit ^ entry) % 8);
    };
    const auto write = [&](float4 x, u32 i) {
        x = {x.x * scaling.factor, x.y * scaling.factor, x.z * scaling.factor,
             x.w * scaling.factor};
        uint2 pairs = args.packing == PACK_BF16 ? uint2{pack_bf16(x.x, x.y), pack_bf16(x.z, x.w)}
                                                : uint2{pack_f16(x.x, x.y), pack_f16(x.z, x.w)};
        const u32 other = __shfl_xor_sync(WHOLE_WARP, lane & apart ? pairs.x : pairs.y, apart);
        pairs = lane & apart ? uint2{other, pairs.y} : uint2{pairs.x, other};
        if (i < quads && args.packing == PACK_F32)
            *unit_at(i) = {round_to_tf32(x.x), round_to_tf32(x.y), round_to_tf32(x.z),
                           round_to_tf32(x.w)};
        else if (i < quads)
            ((uint2 *)unit_at((i ^ swap) / 2))[(i ^ swap) % 2] = pairs;
    };
    UNROLL
    for (u32 k = 0; k < KEPT; k++)
        if (k * blockDim.x < quads)
            write(kept[k], k * blockDim.x + threadIdx.x);
#pragma unroll 2
    for (u32 i = KEPT * blockDim.x + threadIdx.x; i - lane < quads; i += blockDim.x)
        write(weigh(read(i), i), i);

    const float variance = warp_reduce(part.x, add_values()) / args.columns + args.epsilon;
    if (threadIdx.x == 0)
        scales[entry / 8] = scaling.undo * (!HAS(WITH_WEIGHT) ? 1
                                            : variance == 0   ? 0
                                                              : rsqrtf(variance));
    await_siblings();
}

/* What both kernels that write an output make of a product, its bias included. */
template <class Args>
FORMAT_FUNCTION float fuse(const Args &args, float product, float gate, float residual) {
    return (HAS(WITH_GATE) ? product * activate_quickly(gate, HAS(WITH_GELU)) : product) + residual;
}

/* What a thread block needs of each of its tokens. The offsets are in floats. */
struct alignas(16) token_entry {
    float scale;
    u32 output, residual;
};

/* From sums in shared memory, by token and row, where a gate's rows or a second team's follow the
 * first. A thread takes four rows. */
FORMAT_FUNCTION void write_tile(const matmul_tiles_args &args, u32 sums, u32 table, u32 count,
                                u32 first_row, const float *bias, const float *residual,
                                float *output) {
    constexpr u32 AT_ONCE = 4;
    const bool is_halved = HAS(WITH_GATE | WITH_TEAMS);
    const u32 rows = blockDim.x / 2 >> is_halved, pitch = blockDim.x * 2 + 16,
              stride = 8 << is_halved;
    const u32 first = threadIdx.x * 4 / rows, own = threadIdx.x * 4 - first * rows;
    const u32 row = first_row + own;
    if (row >= args.rows)
        return;
    const float4 b = bias ? __ldg((const float4 *)(bias + row)) : float4{};
    const token_entry *entries = shared_at<token_entry>(table);
#pragma unroll 1
    for (u32 base = first; base < count; base += AT_ONCE * stride) {
        float4 added[AT_ONCE] = {};
        UNROLL
        for (u32 i = 0; i < AT_ONCE; i++)
            if (HAS(WITH_RESIDUAL) && base + i * stride < count)
                added[i] =
                    __ldcg((const float4 *)(residual + entries[base + i * stride].residual + row));
        UNROLL
        for (u32 i = 0; i < AT_ONCE; i++) {
            const u32 token = base + i * stride, at = sums + token * pitch + own * 4;
            if (token >= count)
                break;
            const token_entry entry = entries[token];
            const float s = entry.scale * args.scale, t = entry.scale * args.gate_scale;
            float4 v = *shared_at<float4>(at);
            const float4 g = is_halved ? *shared_at<float4>(at + rows * 4) : float4{}, r = added[i];
            if (HAS(WITH_TEAMS))
                v = {v.x + g.x, v.y + g.y, v.z + g.z, v.w + g.w};
            __stcg(
                (float4 *)(output + entry.output + row),
                {fuse(args, v.x * s + b.x, g.x * t, r.x), fuse(args, v.y * s + b.y, g.y * t, r.y),
                 fuse(args, v.z * s + b.z, g.z * t, r.z), fuse(args, v.w * s + b.w, g.w * t, r.w)});
        }
    }
}

/* MXFP4's sums follow the largest exponent of their rows. */
template <class Tile>
FORMAT_FUNCTION void begin_fp4_chunk(Tile &tile, const u32 (&rows)[2], u32 steps,
                                     float (&sums)[64]) {
    const u32 before[2] = {tile.rows[0].exponent, tile.rows[1].exponent};
    tile.begin(rows, steps);
    const u32 growth[2] = {tile.rows[0].exponent - before[0], tile.rows[1].exponent - before[1]};
    await_products(sums);
    if (__any_sync(WHOLE_WARP, growth[0] | growth[1])) {
        UNROLL
        for (u32 i = 0; i < 64; i++)
            sums[i] *= float_from_bits((127 - min(growth[i / 2 % 2], 127u)) << 23);
    }
}

template <class Decoder>
FORMAT_FUNCTION void multiply_steps(float (&sums)[64], line_ring &lines, row_ring<Decoder> &rows,
                                    u32 steps, u32 count) {
    constexpr u32 ID = Decoder::ID;
    constexpr u32 STEPS =
        row_ring<Decoder>::IS_LINE ? 1 : TILE_CHUNK(Decoder::WEIGHTS, Decoder::BYTES) / 64;
    typedef typename tile_for<Decoder>::type Tile;
    Tile tile = {};
#pragma unroll 1
    for (u32 step = 0; step < steps;) {
        u32 chunk[2];
        rows.await(chunk);
        if constexpr (ID == ID_MXFP4)
            begin_fp4_chunk(tile, chunk, steps - step, sums);
        else
            tile.begin(chunk, steps - step);
#pragma unroll(Tile::UNROLLS ? STEPS : 1)
        for (u32 i = 0; i < STEPS; i++, step++) {
            u32 words[4][4];
            tile.load(i);
            await_products(sums);
            lines.release_last();
            tile.unpack(i, words);
            if (!PRODUCTS_ARE_ASYNC)
                lines.refill(step);
            if (!i || !rows.MAY_END_EARLY || step < steps) {
                start_products<ID>(sums, words, lines.await(), count);
                lines.advance();
            }
            if (PRODUCTS_ARE_ASYNC)
                lines.refill(step);
            if (i == STEPS - 1)
                rows.refill();
        }
    }
    await_products(sums);
    if constexpr (ID == ID_MXFP4) {
        UNROLL
        for (u32 i = 0; i < 64; i++)
            sums[i] *= mxfp4_scale(tile.rows[i / 2 % 2].exponent);
    }
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
/* Four warps' tensor cores read their rows in place, so they meet before and after. */
template <class Decoder>
FORMAT_FUNCTION void multiply_in_place(float (&sums)[64], line_ring &lines, row_ring<Decoder> &rows,
                                       u32 steps, u32 most_steps, u32 count) {
    const auto meet = [] {
        asm volatile("bar.sync %0, 128;" ::"r"(1 + threadIdx.x / 128) : "memory");
    };
#pragma unroll 1
    for (u32 step = 0; step < steps; step++) {
        u32 chunk[2];
        rows.await(chunk);
        const u32 first = uniform(chunk[0] - threadIdx.x / 32 % 4 * 16 * MATMUL_LINE);
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        meet();
        start_products<Decoder::ID>(sums, first, lines.await(), count);
        await_products<1>(sums);
        lines.release_last();
        meet();
        rows.refill();
        lines.refill(step);
        lines.advance();
    }
    await_products(sums);
    /* Racecheck takes warps to be in step only if they have passed as many barriers. */
#pragma unroll 1
    for (u32 i = 2 * steps; i < 2 * most_steps; i++)
        meet();
}
#endif

template <class Decoder>
FORMAT_FUNCTION void multiply_tiles(matmul_tiles_buffers(PARAMETER) const matmul_tiles_args &args) {
    constexpr u32 STEP = Decoder::ID == ID_F32 ? 32 : 64;
    const bool is_halved = HAS(WITH_GATE | WITH_TEAMS);
    /* An expert's tiles share only their tokens, so those with the same tokens run together. The
     * groups are ready, since the kernel before waited for them. */
    const u32 first_row = (HAS(WITH_IDS) ? blockIdx.x : blockIdx.y) * (blockDim.x / 2 >> is_halved);
    uint4 group = {0, blockIdx.x * args.tile, min(args.tokens - blockIdx.x * args.tile, args.tile)};
    if (HAS(WITH_IDS))
        group = __ldcg((const uint4 *)groups + blockIdx.y);
    const u32 expert = uniform(group.x), place = uniform(group.y), count = uniform(group.z);
    if (!count)
        return;
    const bool is_known = expert < args.experts;
    const u32 warp = uniform(threadIdx.x / 32), warps = blockDim.x / 32;
    const u32 is_second = is_halved && warp >= warps / 2, team = HAS(WITH_TEAMS) ? is_second : 0;
    const u32 first_column =
        min(((blockIdx.z << HAS(WITH_TEAMS)) + team) * args.split_columns, args.columns);
    const u32 columns = is_known ? min(args.split_columns, args.columns - first_column) : 0;
    const u32 steps = columns / STEP;

    const u32 barriers = shared_address(dynamic_memory), table = barriers + 16 * MATMUL_BARRIERS;
    const u32 memory = (barriers + MATMUL_HEADER - 1) & ~1023u;
    const u32 stage_bytes = args.tile * MATMUL_LINE, ring_bytes = args.stages * stage_bytes;
    line_ring lines(barriers + team * 8 * MATMUL_BARRIERS, memory + team * ring_bytes, args.stages,
                    stage_bytes, warp - team * warps / 2, warps >> HAS(WITH_TEAMS));
    const u32 own_row = first_row + (warp - is_second * warps / 2) * 16;
    const auto bytes_of = [](u32 run) { return run / Decoder::WEIGHTS * Decoder::BYTES; };
    const auto row_at = [&](u32 row) {
        return (is_second && HAS(WITH_GATE) ? gate : weight) +
               ((byte_offset)expert * args.rows + row) * bytes_of(args.columns) +
               bytes_of(first_column);
    };
    const auto first_line = [&] {
        return packed + ((byte_offset)(first_column / STEP) * args.tokens + place) * 8;
    };
    row_ring<Decoder> rows(
        memory + (ring_bytes << HAS(WITH_TEAMS)) + warp * row_ring<Decoder>::STAGE, args.depth,
        row_at(own_row), bytes_of(args.columns), args.rows - own_row, bytes_of(columns));
    __syncthreads();
    await_inputs(HAS(WITH_SIBLING));
    lines.start(first_line(), args.tokens * MATMUL_LINE, count * MATMUL_LINE, steps);
    if (threadIdx.x < count) {
        const u32 own = place + threadIdx.x;
        const u32 member = HAS(WITH_IDS) ? __ldcg(groups + MEMBERS_AT(args) + own) : own;
        const u32 token = member / args.slots, slot = member % args.slots;
        *shared_at<token_entry>(table + threadIdx.x * 16) = {
            is_known ? __ldcg(scales + own) : 0, token * args.output_s2 + slot * args.output_s1,
            token * args.residual_s2 + slot * args.residual_s1};
    }

    float sums[64] = {};
    await_products(sums); /* without it, the compiler waits for each product as it starts */
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    if constexpr (row_ring<Decoder>::IS_LINE)
        multiply_in_place(sums, lines, rows, steps, HAS(WITH_TEAMS) ? args.split_columns / STEP : 0,
                          count);
    else
#endif
        multiply_steps(sums, lines, rows, steps, count);

    __syncthreads();
    const u32 pitch = blockDim.x * 2 + 16, lane = threadIdx.x % 32;
    const u32 own = memory + lane % 4 * 2 * pitch + (warp * 16 + lane / 4) * 4;
    UNROLL
    for (u32 i = 0; i < 64; i++)
        if (i / 16 * 32 < count)
            *shared_at<float>(own + (i / 4 * 8 + i % 2) * pitch + i / 2 % 2 * 32) = sums[i];
    if constexpr (Decoder::WEIGHTS > 1 && Decoder::ID != ID_MXFP4)
        mend_overflows(
            memory + warp * 16 * 4, pitch, args.rows - own_row, count, [&](u32 row, u32 token) {
                return multiply_in_f32<Decoder>(row_at(own_row + row), first_line() + token * 8,
                                                args.tokens, token, columns);
            });
    __syncthreads();
    write_tile(args, memory, table, count, first_row,
               HAS(WITH_BIAS) && is_known ? bias + expert * args.bias_s1 : nullptr, residual,
               output + blockIdx.z * args.split_stride);
}

#define TILES_KERNEL(NAME, name, id, weights, bytes)                                              \
    extern "C" __global__ void __launch_bounds__(MATMUL_MOST_WARPS * 32, 1)                       \
        matmul_##name(matmul_tiles_buffers(PARAMETER) SCALARS_PARAMETER(matmul_tiles)) {          \
        multiply_tiles<name##_decoder>(matmul_tiles_buffers(BUFFER_ARGUMENT) scalars_of(passed)); \
        await_siblings();                                                                         \
    }
GPUHAL_WEIGHT_TYPES(TILES_KERNEL)

/* A thread takes four rows of a token. */
extern "C" __global__ void __launch_bounds__(MATMUL_THREADS)
    matmul_finish(matmul_finish_buffers(PARAMETER) SCALARS_PARAMETER(matmul_finish)) {
    const matmul_finish_args &args = scalars_of(passed);
    await_inputs(HAS(WITH_SIBLING));
    const u32 token = blockIdx.y / args.slots, slot = blockIdx.y % args.slots;
    const u32 expert = HAS(WITH_IDS) ? ids[token * args.ids_s1 + slot] : 0;
    const bool has_bias = HAS(WITH_BIAS) && expert < args.experts;
    const u32 quad = blockIdx.x * MATMUL_THREADS + threadIdx.x, quads = divide_up(args.rows, 4);
    float values[4] = {}, gates[4] = {}, added[4] = {};
    UNROLL
    for (u32 i = 0, row = quad * 4; i < 4 && row < args.rows; i++, row++) {
        values[i] = has_bias ? bias[expert * args.bias_s1 + row] : 0;
        if (HAS(WITH_RESIDUAL))
            added[i] = residual[token * args.residual_s2 + slot * args.residual_s1 + row];
    }
    const auto add = [&](float(&sums)[4], const void *splits) {
#pragma unroll 4
        for (u32 split = 0; split < args.splits && quad < quads; split++) {
            const float4 v =
                __ldcg((const float4 *)splits + (split * gridDim.y + blockIdx.y) * quads + quad);
            sums[0] += v.x, sums[1] += v.y, sums[2] += v.z, sums[3] += v.w;
        }
    };
    add(values, partial);
    if (HAS(WITH_GATE))
        add(gates, gate);
    UNROLL
    for (u32 i = 0, row = quad * 4; i < 4 && row < args.rows; i++, row++)
        output[token * args.output_s2 + slot * args.output_s1 + row] =
            fuse(args, values[i], gates[i], added[i]);
    await_siblings();
}
#endif
