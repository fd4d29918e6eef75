/* As many rows a workgroup as fit in its span. All are read before any is written. */
#include "kernels/ops/hadamard/butterflies.h"

#define ELEMENT_AT(name, i) \
    (args.name##_at + (first + (i) / args.columns) * args.name##_s1 + (i) % args.columns)

KERNEL(hadamard) {
    u32 together = HADAMARD_SPAN / args.columns;
    u32 first = GROUP * together;
    u32 count = min_u32(together, args.row_count - first) * args.columns;
    EACH (i, 0u, count) {
        shared_floats[i] = read_f32(input, ELEMENT_AT(input, i));
    }
    group_barrier();
    HADAMARD_OF_SHARED(count, args.columns)
    EACH (i, 0u, count) {
        write_f32(output, ELEMENT_AT(output, i), shared_floats[i]);
    }
}
