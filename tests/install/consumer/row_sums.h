/* A caller's kernel that decodes: each workgroup adds up one row of a weight. */
#define row_sums_buffers(B) B(source) B(sums)
#define row_sums_scalars(U, F) SOURCE_WEIGHT(U, F)

KERNEL(row_sums) {
    FIND_ROW(row, GROUP);
    float sum = 0.0f;
    EACH (run, 0u, divide_up(args.columns, 8u)) {
        float weights[8];
        DECODE_COLUMNS(row, run * 8u, weights)
        for (u32 i = 0u; i < 8u; i++)
            sum += weights[i];
    }
    sum = group_sum(sum);
    if (THREAD == 0u)
        write_f32(sums, GROUP, sum * args.scale);
}
