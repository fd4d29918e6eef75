/* A warp's 16 rows by TOKENS tokens, in bf16 with f32 sums. The rows come in registers. The tokens
 * are in shared memory as 8 by 8 blocks, all the tokens of 8 columns together. */
#pragma once

FORMAT_FUNCTION u32 pack_bf16(float low, float high) {
    u32 bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4((i) + 4), SUMS_4((i) + 8), SUMS_4((i) + 12)
#define ROW_WORDS "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3])

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* Where the blocks are, and how far apart along the columns and the tokens, in 16-byte units. */
template <u32 TOKENS> FORMAT_FUNCTION unsigned long long describe_tokens(u32 address) {
    return address >> 4 | TOKENS << 16 | 8ull << 32;
}

FORMAT_FUNCTION void multiply_16_columns(float (&sums)[8], const u32 (&rows)[4], u32 tokens) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 "
                 "{%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12, 1, 1, 1, 0;"
                 : SUMS_4(0), SUMS_4(4)
                 : ROW_WORDS, "l"(describe_tokens<16>(tokens)));
}

FORMAT_FUNCTION void multiply_16_columns(float (&sums)[64], const u32 (&rows)[4], u32 tokens) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
                 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
                 "{%64, %65, %66, %67}, %68, 1, 1, 1, 0;"
                 : SUMS_16(0), SUMS_16(16), SUMS_16(32), SUMS_16(48)
                 : ROW_WORDS, "l"(describe_tokens<128>(tokens)));
}

/* After cp.async has filled shared memory, and before the barrier. */
FORMAT_FUNCTION void publish_tokens() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Four warps run this together. */
template <u32 COUNT, u32 PARTS>
FORMAT_FUNCTION void multiply_tile(float (&sums)[COUNT], u32 (&rows)[PARTS][4], u32 tokens) {
    /* The empty statements keep the compiler from moving these registers' uses past the fences. */
    UNROLL
    for (u32 i = 0; i < PARTS * 4; i++)
        asm volatile("" : "+r"(rows[i / 4][i % 4]));
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL
    for (u32 part = 0; part < PARTS; part++)
        multiply_16_columns(sums, rows[part], tokens + part * COUNT * 64);
    asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
    UNROLL
    for (u32 i = 0; i < COUNT; i++)
        asm volatile("" : "+f"(sums[i]));
}

#else

FORMAT_FUNCTION void publish_tokens() {
}

template <u32 COUNT>
FORMAT_FUNCTION void multiply_16_columns(float (&sums)[COUNT], const u32 (&rows)[4], u32 tokens) {
    u32 lane = threadIdx.x % 32;
    tokens += (lane / 8 % 2 * COUNT * 2 + lane / 16 * 8 + lane % 8) * 16;
    UNROLL
    for (u32 i = 0; i < COUNT; i += 8) {
        u32 words[4];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(tokens + i * 32));
        UNROLL
        for (u32 n = 0; n < 2; n++)
            asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, "
                "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : SUMS_4(i + n * 4)
                : ROW_WORDS, "r"(words[n * 2]), "r"(words[n * 2 + 1]));
    }
}

template <u32 COUNT, u32 PARTS>
FORMAT_FUNCTION void multiply_tile(float (&sums)[COUNT], u32 (&rows)[PARTS][4], u32 tokens) {
    UNROLL
    for (u32 part = 0; part < PARTS; part++)
        multiply_16_columns(sums, rows[part], tokens + part * COUNT * 64);
}

#endif
