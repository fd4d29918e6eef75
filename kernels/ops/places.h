/* A token's place in the KV cache and the positions that it sees, for the kernels whose scalars
 * have PLACES. Include common.h first. */
#ifndef GPUHAL_OPS_PLACES_H
#define GPUHAL_OPS_PLACES_H

/* Declares a token's `position` and `sequence`, and whether it is `idle`. */
#define PLACE_OF(token)                                                                         \
    u32 position = read_u32(positions, args.positions_at + (token));                            \
    u32 sequence = HAS(WITH_SEQUENCES) ? read_u32(sequences, args.sequences_at + (token)) : 0u; \
    bool idle = position >= args.capacity || sequence >= args.sequence_count

#define CACHE_INDEX(name, head, at) (INDEX(name, head, at) + sequence * args.name##_s3)

/* After PLACE_OF: declares the positions that the token attends to, from `start` up to `end`. */
#define VISIBLE_POSITIONS(start, end)                                                            \
    u32 end = HAS(WITH_FUTURE) ? min_u32(args.capacity, position + args.window) : position + 1u; \
    if (HAS(WITH_LENGTHS) && !idle) {                                                            \
        u32 filled = read_u32(lengths, args.lengths_at + sequence);                              \
        (end) = filled > 0x7fffffffu ? 0u : min_u32(end, filled);                                \
    }                                                                                            \
    (end) = idle ? 0u : (end);                                                                   \
    u32 start = min_u32(position + 1u - min_u32(position + 1u, args.window), end)

#endif
