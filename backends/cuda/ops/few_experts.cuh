/* Groups a few tokens' pairs by expert as it packs them, so that an expert is read once for 8. */
#pragma once

#include "backends/cuda/ops/few_input.cuh"

/* Each pair's expert, as a plane for each of its bits. */
typedef u32 expert_planes[FEW_MOST_PAIRS / 32][FEW_EXPERT_BITS];

/* Returns the pair's place in its group. */
FORMAT_FUNCTION u32 find_group(const expert_planes &planes, u32 pairs, u32 pair, few_group &group) {
    u32 expert = 0, count = 0, place = 0;
    byte_offset members = 0;
    UNROLL
    for (u32 bit = 0; bit < FEW_EXPERT_BITS; bit++)
        expert |= (planes[pair / 32][bit] >> pair % 32 & 1) << bit;
#pragma unroll 1
    for (u32 first = 0; first < pairs; first += 32) {
        u32 same = ~0u;
        UNROLL
        for (u32 bit = 0; bit < FEW_EXPERT_BITS; bit++)
            same &= planes[first / 32][bit] ^ (expert >> bit & 1) - 1;
        for (; same; same &= same - 1) {
            const u32 other = first + __ffs(same) - 1;
            if (count == 8 && other > pair)
                break;
            if (count == 8)
                count = members = 0;
            place = other == pair ? count : place;
            members |= (byte_offset)other << 8 * count++;
        }
    }
    group = {expert, count, {(u32)members, (u32)(members >> 32)}};
    return place;
}

/* As few_pack, and one more thread block lists the groups. Empty ones end the list. */
extern "C" __global__ void __launch_bounds__(FEW_SMALL_THREADS)
    few_pack_experts(few_rows_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(few_rows)) {
    const few_rows_args &args = scalars_of(passed);
    __shared__ expert_planes planes;
    __shared__ u32 listed;
    few_group group, *list = (few_group *)(scratch + args.groups_at);
    const bool lists = blockIdx.y == args.tokens && blockIdx.x == 0;
    release_next_kernel();
    await_previous_kernel();
    listed = 0;
    UNROLL
    for (u32 first = 0; first < FEW_MOST_PAIRS; first += FEW_SMALL_THREADS) {
        const u32 pair = first + threadIdx.x,
                  at = pair / args.slots * args.ids_stride + pair % args.slots;
        const u32 expert = pair < args.tokens ? min(read_u32(ids, at), (u32)args.experts) : ~0u;
        UNROLL
        for (u32 bit = 0; bit < FEW_EXPERT_BITS; bit++)
            planes[pair / 32][bit] = __ballot_sync(WHOLE_WARP, expert >> bit & 1);
        if (lists && pair < args.tokens)
            list[pair].count = 0;
    }
    __syncthreads();
#pragma unroll 1
    for (u32 pair = threadIdx.x; lists && pair < args.tokens; pair += FEW_SMALL_THREADS)
        if (find_group(planes, args.tokens, pair, group) == 0)
            list[atomicAdd(&listed, 1)] = group;
    const u32 pair = blockIdx.y;
    if (pair == args.tokens)
        return;
    const u32 place = find_group(planes, args.tokens, pair, group);
    pack_chunk(args,
               (const float *)input + pair / args.slots * args.input_stride +
                   pair % args.slots * args.input_slot_stride,
               (const float *)norm_weight, scratch, group.pairs[0] % 256, place);
}
