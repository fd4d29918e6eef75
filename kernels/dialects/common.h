/* What the portable kernels share. They are written in the decoders' subset of C.
 *
 * KERNEL(name) opens the code of one workgroup, with its scalars in `args`.
 * KERNEL_SHARING(name, floats) also sizes shared_floats. A prelude supplies those, and:
 *     GROUP, THREAD, THREADS           on the host THREADS is 1, and one thread does it all
 *     shared_floats[], group_barrier()
 *     group_sum(x), group_max(x), group_min_u32(x)     every thread calls, and gets the result
 *     group_uniform(x)                 a u32 that every thread has alike; see below
 *     read_ and write_ f32, f16, u32 and u16, and write_bf16                       by element
 *     decode_run(buffer, offset, first, out), decode_single(buffer, offset)        of args.type
 *     byte_offset, to_byte_offset(x)   as wide as a binding can be
 *     long_sum, from_long_sum(x)       for sums that one thread may run for long
 *     float_exp, _log, _tanh, _sqrt, _max, _abs, _round, is_nan, min_u32
 *     NEGATIVE_INFINITY, UNROLL
 *     float_to_u32(x)                  of a whole number
 *     rounded_product(a, b), never fused; product_error(a, b), what that rounding lost */
#ifndef GPUHAL_DIALECTS_COMMON_H
#define GPUHAL_DIALECTS_COMMON_H

#define HAS(option) ((args.options & (option)) != 0u)
#define INDEX(name, i1, i2) (args.name##_at + (i1)*args.name##_s1 + (i2)*args.name##_s2)
/* `to` is found before the loop: a browser takes nothing found inside it to be uniform. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is declared here */
#define EACH(i, from, to) for (u32 i = (from) + THREAD, i##_stop = (to); i < i##_stop; i += THREADS)
/* An unrolled loop, whose indices are constants, so that a local array can stay in registers. */
#define UP_TO(i, count) \
    UNROLL              \
    for (u32 i = 0u; i < (count); i++) /* NOLINT(*-parentheses) */

/* Browsers refuse a barrier or a reduction unless they can prove that every thread reaches it. So a
 * value that decides that, and that came from memory, group_sum or group_max, first passes through
 * this. Every thread calls it. */
#ifndef group_uniform
#define group_uniform(x) (x)
#endif

/* KERNEL, for one that may first be run on any data with its writes ignored. It uses no WRITE_RUN,
 * and no loop that data bounds. */
#ifndef KERNEL_REHEARSED
#define KERNEL_REHEARSED(name) KERNEL(name)
#endif

/* ?: for unrolled code, where a prelude may work out both values rather than branch. */
#ifndef PICK
#define PICK(condition, chosen, otherwise) ((condition) ? (chosen) : (otherwise))
#endif

/* With SOURCE_WEIGHT, declares `at` as the byte where a row starts. A kernel runs once for each
 * segment of its weight, so this ends the workgroup if the row is in another. */
#define FIND_ROW(at, row)                       \
    if ((row)-args.first_row >= args.row_count) \
        return;                                 \
    byte_offset at = args.source_at + to_byte_offset((row)-args.first_row) * args.row_bytes

/* Fills out[8] from `column` of the row at byte `row`. Past the row's end it gives zeros. */
#define DECODE_COLUMNS(row, column, out)                                                    \
    if ((column) + 8u <= args.columns) {                                                    \
        decode_run(source,                                                                  \
                   (row) + to_byte_offset((column) >> args.block_shift) * args.block_bytes, \
                   (column) & ((1u << args.block_shift) - 1u), out);                        \
    } else {                                                                                \
        UNROLL                                                                              \
        for (u32 each_lane = 0u; each_lane < 8u; each_lane++)                               \
            (out)[each_lane] =                                                              \
                PICK((column) + each_lane < args.columns,                                   \
                     decode_single(source, (row) + to_byte_offset((column) + each_lane) *   \
                                                       args.block_bytes),                   \
                     0.0f);                                                                 \
    }

FORMAT_FUNCTION u32 divide_up(u32 value, u32 step) {
    return value / step + (value % step != 0u ? 1u : 0u);
}

/* SiLU, or GELU's tanh form, which is also x times a sigmoid. */
FORMAT_FUNCTION float activate(float x, bool gelu) {
    float argument = gelu ? 1.5957691216f * x * (1.0f + 0.044715f * x * x) : x;
    return x / (1.0f + float_exp(-argument));
}

/* Copies four of shared_floats, from a multiple of 4, to out[at] and on. */
#ifndef READ_SHARED_FOUR
#define READ_SHARED_FOUR(out, at, first)                                  \
    {                                                                     \
        UP_TO (each_lane, 4u)                                             \
            (out)[(at) + each_lane] = shared_floats[(first) + each_lane]; \
    }
#endif

/* Writes the first `count` of values[8]. A prelude may have a wider way. */
#ifndef WRITE_RUN
#define WRITE_RUN(kind, to, at, values, count)            \
    UNROLL                                                \
    for (u32 each_lane = 0u; each_lane < 8u; each_lane++) \
        if (each_lane < (count))                          \
            write_##kind(to, (at) + each_lane, (values)[each_lane]);
#endif

#endif
