/* A span of one row a workgroup. */
KERNEL(convert) {
    u32 spans = divide_up(args.columns, CONVERT_SPAN);
    u32 i1 = GROUP / spans % args.rows;
    u32 i2 = GROUP / spans / args.rows;
    byte_offset row_at =
        args.source_at +
        to_byte_offset(i1 * args.source_s1 + i2 * args.source_s2) * args.block_bytes;
    EACH (run, 0u, CONVERT_SPAN / 8u) {
        u32 column = GROUP % spans * CONVERT_SPAN + run * 8u;
        if (column >= args.columns)
            break;
        float values[8];
        DECODE_COLUMNS(row_at, column, values)
        UNROLL
        for (u32 i = 0u; i < 8u; i++)
            values[i] = args.scale == 1.0f ? values[i] : values[i] * args.scale;
        u32 at = INDEX(output, i1, i2) + column;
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
