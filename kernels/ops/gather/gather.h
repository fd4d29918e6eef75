/* A span of one id's row a workgroup. */
KERNEL(gather) {
    u32 spans = divide_up(args.columns, POINTWISE_SPAN);
    u32 i1 = GROUP / spans % args.count;
    u32 i2 = GROUP / spans / args.count % args.lists;
    u32 i3 = GROUP / spans / args.count / args.lists;
    u32 id = read_u32(ids, INDEX(ids, i2, i3) + i1);
    u32 first_block = id * args.source_s1 + i2 * args.source_s2 + i3 * args.source_s3;
    byte_offset row_at = args.source_at + to_byte_offset(first_block) * args.block_bytes;
    EACH (run, 0u, POINTWISE_SPAN / 8u) {
        u32 column = GROUP % spans * POINTWISE_SPAN + run * 8u;
        if (column >= args.columns)
            break;
        float values[8];
        UNROLL
        for (u32 i = 0u; i < 8u; i++)
            values[i] = 0.0f;
        if (id < args.rows) {
            DECODE_COLUMNS(row_at, column, values)
            UNROLL
            for (u32 i = 0u; i < 8u; i++)
                values[i] = args.scale == 1.0f ? values[i] : values[i] * args.scale;
        }
        u32 at = INDEX(output, i1, i2) + i3 * args.output_s3 + column;
        u32 count = min_u32(8u, args.columns - column);
        WRITE_RUN(f32, output, at, values, count)
    }
}
