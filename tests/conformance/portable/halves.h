/* Doubles or negates f16 values in place, and writes runs from a loop over `i`: uses that a
 * prelude's macros could get wrong. */
#define halves_buffers(B) B(values) B(runs)
#define halves_scalars(U, F) U(count)

KERNEL(halves) {
    EACH (i, 0u, args.count) {
        if (i % 3u == 0u)
            write_f16(values, i, read_f16(values, i) * 2.0f);
        else
            write_f16(values, i, -read_f16(values, i));
        float run[8];
        for (u32 k = 0u; k < 8u; k++)
            run[k] = float_abs(read_f16(values, i));
        WRITE_RUN(f16, runs, i * 8u, run, 8u)
    }
}
