/* One token a workgroup, which takes its tiles in rounds of one a thread. */
#define ROUND_TILES 128u

KERNEL(mask_summary) {
    u32 from = args.mask_at + GROUP * args.mask_s1;
    u32 to = args.summary_at + GROUP * args.summary_s1;
    u32 tiles = divide_up(args.capacity, MASK_TILE);
    u32 start = args.capacity;
    u32 after = args.capacity; /* the positions past the last that is seen */
    u32 zeros = 0u;
    for (u32 first = 0u; first < tiles; first += ROUND_TILES) {
        EACH (tile, first, first + ROUND_TILES) {
            bool seen = false;
            for (u32 i = tile * MASK_TILE; i < min_u32((tile + 1u) * MASK_TILE, args.capacity);
                 i++) {
                u32 bits = read_u16(mask, from + i);
                zeros += (bits & 0x7fffu) == 0u ? 1u : 0u;
                if (bits != F16_HIDDEN) {
                    seen = true;
                    start = min_u32(start, i);
                    after = args.capacity - 1u - i;
                }
            }
            shared_floats[tile - first] = seen ? 1.0f : 0.0f;
        }
        group_barrier();
        EACH (word, first / 32u, divide_up(min_u32(first + ROUND_TILES, tiles), 32u)) {
            u32 bits = 0u;
            for (u32 bit = 0u; bit < 32u; bit++)
                bits |= float_to_u32(shared_floats[word * 32u + bit - first]) << bit;
            write_u32(summary, to + MASK_HEADER + word, bits);
        }
        group_barrier();
    }
    u32 end = args.capacity - group_min_u32(after);
    u32 first_seen = group_min_u32(start);
    start = min_u32(first_seen, end);
    u32 all_zeros = float_to_u32(group_sum(int_to_float(zeros)));
    if (THREAD == 0u) {
        write_u32(summary, to, start);
        write_u32(summary, to + 1u, end);
        write_u32(summary, to + 2u, all_zeros == end - start ? 0u : 1u);
    }
}
