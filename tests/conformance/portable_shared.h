/* What the kernels in portable/ share. A run of scalars is X(pa), X(pb) and so on. */
#ifndef CONFORMANCE_PORTABLE_SHARED_H
#define CONFORMANCE_PORTABLE_SHARED_H

/* clang-format off */
#define RUN_OF_5(X, p) X(p##a) X(p##b) X(p##c) X(p##d) X(p##e)
#define RUN_OF_25(X, p) \
    RUN_OF_5(X, p##a) RUN_OF_5(X, p##b) RUN_OF_5(X, p##c) RUN_OF_5(X, p##d) RUN_OF_5(X, p##e)
#define RUN_OF_125(X, p) \
    RUN_OF_25(X, p##a) RUN_OF_25(X, p##b) RUN_OF_25(X, p##c) RUN_OF_25(X, p##d) RUN_OF_25(X, p##e)
/* clang-format on */

/* Writes a scalar to the word `at` of `output`, and moves on. */
#define ECHO(name)                    \
    write_u32(output, at, args.name); \
    at++;

/* Sums a row of the weight, with each column by its own factor. */
#define SUM_ROW                                                         \
    FIND_ROW(at, GROUP);                                                \
    float sum = 0.0f;                                                   \
    EACH (run, 0u, divide_up(args.columns, 8u)) {                       \
        float weights[8];                                               \
        DECODE_COLUMNS(at, run * 8u, weights)                           \
        for (u32 i = 0u; i < min_u32(8u, args.columns - run * 8u); i++) \
            sum += weights[i] * read_f32(factors, run * 8u + i);        \
    }                                                                   \
    sum = group_sum(sum) * args.scale + args.bias;                      \
    if (THREAD == 0u) {                                                 \
        write_f32(output, args.output_at + GROUP, sum);                 \
    }

#endif
