/* Decodes runs of eight values. */
#include "kernels/ops/rows.h"

KERNEL(convert) {
    u32 runs = divide_up(args.columns, 8u);
    u32 span = SPAN_FOR(THREADS, runs * args.row_count, CONVERT_RUNS);
    EACH_ROW(row, runs, span) {
        LOCATE_ROW(row);
        u32 first_block = i1 * args.source_s1 + i2 * args.source_s2 + i3 * args.source_s3;
        byte_offset row_at = args.source_at + to_byte_offset(first_block) * args.block_bytes;
        EACH_ITEM(run) {
            u32 column = run * 8u;
            float values[8];
            DECODE_COLUMNS(row_at, column, values)
            UNROLL
            for (u32 i = 0u; i < 8u; i++)
                values[i] = args.scale == 1.0f ? values[i] : values[i] * args.scale;
            u32 at = ROW_AT(output) + column;
            u32 count = min_u32(8u, args.columns - column);
            if (args.output_type == OUTPUT_F32) {
                WRITE_RUN(f32, output, at, values, count)
            } else if (args.output_type == OUTPUT_F16) {
                WRITE_RUN(f16, output, at, values, count)
            } else {
                WRITE_RUN(bf16, output, at, values, count)
            }
        }
    }
}
