/* A warp's 16 rows by up to 128 tokens in shared memory. A token has a line of 128
 * bytes, whose 16-byte units are swizzled, and which is four products long. ID is the weights'
 * type: F32 is multiplied as TF32, BF16 as it is, and the others as f16. */
#pragma once

#include "backends/cuda/ops/basics.cuh"

FORMAT_FUNCTION u32 pack_bf16(float low, float high) {
    u32 bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

FORMAT_FUNCTION u32 round_to_tf32(float value) {
    u32 bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}

/* Four blocks of 8 lines of 16 bytes. Each lane gives one line's address. */
FORMAT_FUNCTION void load_blocks(u32 (&words)[4], u32 line) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(line)
                 : "memory");
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4((i) + 4), SUMS_4((i) + 8), SUMS_4((i) + 12)
#define ROW_WORDS(k) "r"(rows[k][0]), "r"(rows[k][1]), "r"(rows[k][2]), "r"(rows[k][3])

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr bool PRODUCTS_ARE_ASYNC = true;

#define SUMS_OF_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define SUMS_OF_64 \
    SUMS_OF_32 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_OF_96 \
    SUMS_OF_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define SUMS_OF_128 \
    SUMS_OF_96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(width, form, operands, ...)                                             \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #width form " {" SUMS_OF_##width \
                 "}, " operands                                                       \
                 : SUMS_16(0), SUMS_16(16), SUMS_16(32), SUMS_16(48)                  \
                 : "l"(describe(lines, k)), __VA_ARGS__                               \
                 : "memory")
#define WGMMAS(width)                                                                              \
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");                                        \
    UNROLL                                                                                         \
    for (u32 k = 0; k < 4; k++)                                                                    \
        if constexpr (ID == ID_F32)                                                                \
            WGMMA(width, "k8.f32.tf32.tf32", "%65, %64, 1, 1, 1;", "l"(describe(rows, k)));        \
        else if constexpr (ID == ID_BF16)                                                          \
            WGMMA(width, "k16.f32.bf16.bf16", "%65, %64, 1, 1, 1, 0, 0;", "l"(describe(rows, k))); \
        else if constexpr (ID == ID_F16)                                                           \
            WGMMA(width, "k16.f32.f16.f16", "%65, %64, 1, 1, 1, 0, 0;", "l"(describe(rows, k)));   \
        else                                                                                       \
            WGMMA(width, "k16.f32.f16.f16", "{%65, %66, %67, %68}, %64, 1, 1, 1, 0;",              \
                  ROW_WORDS(k));                                                                   \
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")

/* Product `k` of swizzled lines, which go eight at a time. */
FORMAT_FUNCTION byte_offset describe(u32 lines, u32 k) {
    return ((lines >> 4) + 2 * k) | 64ull << 32 | 1ull << 62;
}

/* Starts the lines' four products. Four warps run this together. Float weights stay in shared
 * memory, and `rows` is then the address of those warps' lines. */
template <u32 ID, class Rows>
FORMAT_FUNCTION void start_products(float (&sums)[64], const Rows &rows, u32 lines, u32 tokens) {
    if (tokens > 96) {
        WGMMAS(128);
    } else if (tokens > 64) {
        WGMMAS(96);
    } else if (tokens > 32) {
        WGMMAS(64);
    } else {
        WGMMAS(32);
    }
}

/* For all but the last PENDING starts. The sums and the rows are not to be touched before this. */
template <u32 PENDING = 0> FORMAT_FUNCTION void await_products(float (&sums)[64]) {
    if (PENDING)
        asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    else
        asm volatile("wgmma.wait_group.sync.aligned 0;"
                     : SUMS_16(0), SUMS_16(16), SUMS_16(32), SUMS_16(48)::"memory");
}

#else

constexpr bool PRODUCTS_ARE_ASYNC = false;

#define MMA(form)                                                              \
    asm("mma.sync.aligned.m16n8" form                                          \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : SUMS_4(first / 2 + n * 4)                                            \
        : ROW_WORDS(half * 2 + k), "r"(words[n][2 * k]), "r"(words[n][2 * k + 1]))

template <u32 ID>
FORMAT_FUNCTION void start_products(float (&sums)[64], const u32 (&rows)[4][4], u32 lines,
                                    u32 tokens) {
    const u32 lane = threadIdx.x % 32;
    const u32 line = lines + lane % 8 * 128 + (lane / 8 ^ lane % 8) * 16;
    UNROLL
    for (u32 part = 0; part < 8; part++) {
        const u32 first = part / 2 * 32, half = part % 2;
        if (first && first >= tokens)
            break;
        u32 words[4][4];
        UNROLL
        for (u32 n = 0; n < 4; n++)
            load_blocks(words[n], (line ^ half * 64) + (first + n * 8) * 128);
        UNROLL
        for (u32 i = 0; i < 8; i++) {
            const u32 k = i / 4, n = i % 4;
            if (ID == ID_F32)
                MMA("k8.row.col.f32.tf32.tf32");
            else if (ID == ID_BF16)
                MMA("k16.row.col.f32.bf16.bf16");
            else
                MMA("k16.row.col.f32.f16.f16");
        }
    }
}

FORMAT_FUNCTION void await_products(float (&)[64]) {
}

#endif
