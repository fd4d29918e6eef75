/* A few heads of one token a workgroup; they share each pair's angle. */
#include "kernels/ops/rotation.h"

KERNEL(rope) {
    u32 bundles = divide_up(args.heads, args.heads_per_group);
    u32 token = GROUP / bundles;
    u32 first_head = GROUP % bundles * args.heads_per_group;
    u32 end_head = min_u32(first_head + args.heads_per_group, args.heads);
    u32 position = read_u32(positions, args.positions_at + token);
    EACH (pair, 0u, divide_up(args.head_size, 2u)) {
        ROTATION_OF(pair, position)
        for (u32 head = first_head; head < end_head; head++)
            ROTATE(input, INDEX(input, head, token), write_f32, output, INDEX(output, head, token))
    }
}
