/* A span of one token's row a workgroup. A launch covers the rows in one segment of the table. */
KERNEL(embed) {
    u32 spans = divide_up(args.columns, POINTWISE_SPAN);
    u32 token = GROUP / spans;
    u32 id = read_u32(ids, args.ids_at + token);
    bool known = id < args.rows;
    if (known ? id - args.first_row >= args.row_count : args.first_row != 0u)
        return;
    byte_offset row_at = args.source_at + to_byte_offset(id - args.first_row) * args.row_bytes;
    EACH (run, 0u, POINTWISE_SPAN / 8u) {
        u32 column = GROUP % spans * POINTWISE_SPAN + run * 8u;
        if (column >= args.columns)
            break;
        float values[8];
        UNROLL
        for (u32 i = 0u; i < 8u; i++)
            values[i] = 0.0f;
        if (known) {
            DECODE_COLUMNS(row_at, column, values)
        }
        UNROLL
        for (u32 i = 0u; i < 8u; i++)
            if (column + i < args.columns)
                write_f32(output, args.output_at + token * args.output_s1 + column + i,
                          values[i] * args.scale);
    }
}
