#define APPLY_FUNCTION(NAME, id, second, result) \
    if (args.kind == (id))                       \
        value = (result);

/* A span of one row a workgroup. A broadcast axis has a stride of zero. */
KERNEL(elementwise) {
    u32 spans = divide_up(args.columns, POINTWISE_SPAN);
    u32 i1 = GROUP / spans % args.rows;
    u32 i2 = GROUP / spans / args.rows;
    u32 start = GROUP % spans * POINTWISE_SPAN;
    EACH (i, start, start + min_u32(POINTWISE_SPAN, args.columns - start)) {
        float a = read_f32(input, INDEX(input, i1, i2) + i);
        float b = HAS(WITH_SECOND) ? read_f32(second, INDEX(second, i1, i2) + i * args.second_s0)
                                   : args.scale;
        float value = 0.0f;
        ELEMENTWISE_FUNCTIONS(APPLY_FUNCTION)
        write_f32(output, INDEX(output, i1, i2) + i, value);
    }
}
