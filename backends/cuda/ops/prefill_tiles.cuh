/* A prompt's two products, for a warp's 16 rows, in f16 with f32 sums. With wgmma four warps run
 * them together, and they are still under way on return. */
#pragma once

#include "backends/cuda/ops/attention.cuh"

/* Where a 16-byte unit of a row is, in a tile of queries, keys or values. Each 64 elements of a row
 * are a line, swizzled so that neither copying lines nor reading blocks meets a bank twice. */
template <u32 ROWS> FORMAT_FUNCTION u32 unit_at(u32 row, u32 unit) {
    return (unit / 8 * ROWS + row) * 128 + (unit ^ row) % 8 * 16;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr bool HAS_WGMMA = true;

/* Of a tile that is aligned to 1,024 bytes. Adding to it moves along by 16-byte units. */
template <u32 ROWS> FORMAT_FUNCTION u32 describe_tile(u32 tile) {
    return tile >> 4 | ROWS * 8 << 16;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4((i) + 4), SUMS_4((i) + 8), SUMS_4((i) + 12)
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 \
    NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64                                                                                  \
    NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
             "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

/* A descriptor's upper word says that lines come in eights, and how they are swizzled. */
#define WGMMA_AS(left, flags, width, names, a, b, adds, ...)                                     \
    asm volatile("{ .reg .b64 a, b;\nmov.b64 a, {%" #a ", 0x40000040};\n"                        \
                 "mov.b64 b, {%" #b ", 0x40000040};\n"                                           \
                 "wgmma.mma_async.sync.aligned.m64n" #width "k16.f32.f16.f16 {" names "}, " left \
                 ", b, %" #adds ", 1, 1, " flags "; }"                                           \
                 : __VA_ARGS__                                                                   \
                 : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(tile),            \
                   "n"((int)ADDS), "n"((int)TRANSPOSED))
#define WGMMA(width, names, a0, a1, a2, a3, b, adds, transposed, ...)                              \
    if constexpr (IN_SHARED)                                                                       \
        WGMMA_AS("a", "0, %" #transposed, width, names, a0, b, adds, __VA_ARGS__);                 \
    else                                                                                           \
        WGMMA_AS("{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}", "%" #transposed, width, names, a0, b, \
                 adds, __VA_ARGS__)

/* 16 steps of a product. IN_SHARED, rows[0] describes the rows. */
template <u32 COUNT, bool ADDS, bool TRANSPOSED, bool IN_SHARED>
FORMAT_FUNCTION void multiply_step(float *sums, const u32 (&rows)[4], u32 tile) {
    if constexpr (COUNT == 16) {
        WGMMA(32, NAMES_16, 16, 17, 18, 19, 20, 21, 22, SUMS_16(0));
    } else if constexpr (COUNT == 32) {
        WGMMA(64, NAMES_32, 32, 33, 34, 35, 36, 37, 38, SUMS_16(0), SUMS_16(16));
    } else {
        WGMMA(128, NAMES_64, 64, 65, 66, 67, 68, 69, 70, SUMS_16(0), SUMS_16(16), SUMS_16(32),
              SUMS_16(48));
    }
}

/* Keeps the compiler from moving these registers' uses past a fence or a wait. */
template <u32 COUNT> FORMAT_FUNCTION void hold(float (&sums)[COUNT]) {
    UNROLL
    for (float &sum : sums)
        asm volatile("" : "+f"(sum)::"memory");
}

FORMAT_FUNCTION void start_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

FORMAT_FUNCTION void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <u32 LATER, u32 COUNT> FORMAT_FUNCTION void await_products(float (&sums)[COUNT]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATER) : "memory");
    hold(sums);
}

/* After writing a tile, and before saying so. */
FORMAT_FUNCTION void publish_tile() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* The queries are `held`, or else in the tile at `queries`. */
template <u32 SIZE, bool ADDS, bool IN_SHARED, u32 COUNT>
FORMAT_FUNCTION void multiply_keys(float (&scores)[COUNT], const u32 (*held)[4], u32 queries,
                                   u32 first_row, u32 keys) {
    const u32 rows = describe_tile<0>(queries + first_row / 64 * 64 * 128);
    UNROLL
    for (u32 step = 0; step < SIZE / 16; step++) {
        const u32 described[4] = {rows + unit_at<PROMPT_ROWS>(0, step * 2) / 16};
        const u32 tile = describe_tile<0>(keys) + unit_at<COUNT * 2>(0, step * 2) / 16;
        if (ADDS || step)
            multiply_step<COUNT, true, false, IN_SHARED>(scores, IN_SHARED ? described : held[step],
                                                         tile);
        else
            multiply_step<COUNT, false, false, IN_SHARED>(scores,
                                                          IN_SHARED ? described : held[step], tile);
    }
}

template <u32 COUNT, u32 STEPS>
FORMAT_FUNCTION void multiply_values(float (&sums)[COUNT], const u32 (&weights)[STEPS][4],
                                     u32 values) {
    UNROLL
    for (u32 step = 0; step < STEPS; step++) {
        UNROLL
        for (u32 first = 0; first < COUNT; first += 64)
            multiply_step<COUNT, true, true, false>(
                sums + first, weights[step],
                describe_tile<STEPS * 16>(values) + unit_at<STEPS * 16>(step * 16, first / 4) / 16);
    }
}

#else

constexpr bool HAS_WGMMA = false;

FORMAT_FUNCTION void publish_tile() {
}

FORMAT_FUNCTION void multiply_blocks(float *sums, const u32 *a, const u32 *b) {
    UNROLL
    for (u32 n = 0; n < 2; n++)
        multiply_f16(*(float(*)[4])(sums + n * 4), a[0], a[1], a[2], a[3], b[n * 2], b[n * 2 + 1]);
}

/* Of rows that are a multiple of 8 after the lane's `line`, and a step along. */
template <u32 ROWS> FORMAT_FUNCTION u32 line_at(u32 line, u32 rows, u32 step) {
    return (line ^ step % 4 * 32) + (step / 4 * ROWS + rows) * 128;
}

template <u32 SIZE, bool ADDS, bool IN_SHARED, u32 COUNT>
FORMAT_FUNCTION void multiply_keys(float (&scores)[COUNT], const u32 (*held)[4], u32 queries,
                                   u32 first_row, u32 keys) {
    const u32 lane = pinned(threadIdx.x) % 32;
    queries += unit_at<0>(first_row + lane % 16, lane / 16);
    keys += unit_at<0>(lane % 8 + lane / 16 * 8, lane / 8 % 2);
    UNROLL
    for (u32 i = 0; !ADDS && i < COUNT; i++)
        scores[i] = 0;
    UNROLL
    for (u32 step = 0; step < SIZE / 16; step++) {
        u32 loaded[4], blocks[4];
        if (IN_SHARED)
            load_blocks<false>(loaded, line_at<PROMPT_ROWS>(queries, 0, step));
        UNROLL
        for (u32 i = 0; i < COUNT; i += 8) {
            load_blocks<false>(blocks, line_at<COUNT * 2>(keys, i * 2, step));
            multiply_blocks(scores + i, IN_SHARED ? loaded : held[step], blocks);
        }
    }
}

template <u32 COUNT, u32 STEPS>
FORMAT_FUNCTION void multiply_values(float (&sums)[COUNT], const u32 (&weights)[STEPS][4],
                                     u32 values) {
    const u32 lane = pinned(threadIdx.x) % 32;
    values += unit_at<0>(lane % 16, lane / 16);
    UNROLL
    for (u32 step = 0; step < STEPS; step++) {
        UNROLL
        for (u32 i = 0; i < COUNT; i += 8) {
            u32 blocks[4];
            load_blocks<true>(blocks, line_at<STEPS * 16>(values, step * 16, i / 8));
            multiply_blocks(sums + i, weights[step], blocks);
        }
    }
}

#endif
