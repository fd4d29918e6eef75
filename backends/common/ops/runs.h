/* A run of 16 weights' codes, a run of the rounded input, and their dot product in each dialect. */
#ifndef GPUHAL_INTEGER_MATVEC_RUNS_H
#define GPUHAL_INTEGER_MATVEC_RUNS_H

#if defined(GPUHAL_DIALECTS_OPENCL_H)
#define ON_DEVICE global
#elif defined(GPUHAL_DIALECTS_METAL_H)
#define ON_DEVICE device
#else
#define ON_DEVICE
#endif

/* Before version 15, clang claims the built-ins of every one of AMD's GPUs. */
#if __clang_major__ >= 15
#define HAS_BUILTIN(name) __has_builtin(name)
#else
#define HAS_BUILTIN(name) 0
#endif

#define READ_AT(type, at) (*(ON_DEVICE const type *)(at))

typedef ON_DEVICE const unsigned char *device_bytes;

typedef struct chunk {
    u32 words[4];
} chunk;

/* The largest size whose two signed bytes are both within 127. */
#define MOST_STEPS 32639.0f

/* A value is scale * steps. */
typedef struct input_run {
    chunk planes[2];
    float scale, sum;
} input_run;

/* A weight is scale * code + offset, and a code is a signed byte. */
typedef struct weight_run {
    chunk codes;
    float scale, offset;
} weight_run;

FORMAT_FUNCTION chunk aligned_chunk(device_bytes at) {
    const uint4 read = READ_AT(uint4, at);
    const chunk made = {{read.x, read.y, read.z, read.w}};
    return made;
}

FORMAT_FUNCTION int signed_field(u32 word, u32 bits, u32 index) {
    return (int)(word << (32u - bits - index * bits)) >> (32u - bits);
}

#ifdef GPUHAL_DIALECTS_METAL_H

/* Apple's GPUs have no packed dot product, and multiply floats faster than integers. So a plane
 * holds eight whole values. */
#define SET_STEPS(planes, i, steps) \
    ((planes)[(i) / 8u].words[(i) / 2u % 4u] |= ((u32)(steps)&0xffffu) << (i) % 2u * 16u)

FORMAT_FUNCTION float dot_steps(chunk codes, input_run input) {
    float sum = 0.0f;
    UP_TO (i, RUN_COLUMNS)
        sum += (float)signed_field(codes.words[i / 4u], 8u, i % 4u) *
               (float)signed_field(input.planes[i / 8u].words[i / 2u % 4u], 16u, i % 2u);
    return sum;
}

#else

/* The planes hold a high and a low byte, both signed. */
#define SET_STEPS(planes, i, steps)                                                      \
    ((planes)[0].words[(i) / 4u] |= ((u32)((steps) + 128) >> 8 & 255u) << (i) % 4u * 8u, \
     (planes)[1].words[(i) / 4u] |= ((u32)(steps)&255u) << (i) % 4u * 8u)

/* Adds the products of four pairs of signed bytes. NVIDIA's OpenCL has no extension for it. */
FORMAT_FUNCTION int add_dot4(u32 a, u32 b, int sum) {
#if HAS_BUILTIN(__builtin_amdgcn_sudot4)
    return __builtin_amdgcn_sudot4(true, (int)a, true, (int)b, sum, false);
#elif HAS_BUILTIN(__builtin_amdgcn_sdot4)
    return __builtin_amdgcn_sdot4((int)a, (int)b, sum, false);
#elif GPUHAL_INTEGER_DOT && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
    return sum + dot_4x8packed_ss_int(a, b);
#elif defined(GPUHAL_DIALECTS_CUDA_H) && __CUDA_ARCH__ >= 610
    return __dp4a((int)a, (int)b, sum);
#elif GPUHAL_NVIDIA >= 61
    int total;
    __asm__("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(total) : "r"(a), "r"(b), "r"(sum));
    return total;
#elif defined(GPUHAL_DIALECTS_OPENCL_H) /* Intel's compiler makes this one instruction */
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
#else
    UP_TO (i, 4u)
        sum += signed_field(a, 8u, i) * signed_field(b, 8u, i);
    return sum;
#endif
}

FORMAT_FUNCTION float dot_steps(chunk codes, input_run input) {
    int sum = 0;
    UP_TO (plane, 2u) {
        sum *= 256;
        UP_TO (i, 4u)
            sum = add_dot4(codes.words[i], input.planes[plane].words[i], sum);
    }
    return (float)sum;
}

#endif

/* The input's scale goes first, since a weight's may be near the largest float. */
FORMAT_FUNCTION float dot_runs(weight_run weights, input_run input) {
    return weights.scale * (dot_steps(weights.codes, input) * input.scale) +
           weights.offset * input.sum;
}

#endif
