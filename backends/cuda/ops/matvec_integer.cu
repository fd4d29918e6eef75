/* Matvec with the input rounded to 16 bits, in blocks of 32: with 8, an outlier would leave its
 * neighbours none. Each thread block rounds all of it. */
#include "backends/cuda/ops/matvec.cuh"

#include "backends/cuda/ops/integer_formats.cuh"

/* Shared memory starts with the quantised activations, then scales. Lanes read 128 bytes apart, so
 * the 16-byte units of each 128 are swizzled into different banks. A word is four columns. */
FORMAT_FUNCTION u32 word_place(u32 word) {
    return (word ^ (word >> 3 & 14)) * 8;
}

struct larger_magnitude {
    /* A NaN wins, and so reaches the scale and the output. */
    FORMAT_FUNCTION float operator()(float a, float b) const {
#if __CUDA_ARCH__ >= 800
        asm("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(fabsf(a)), "f"(fabsf(b)));
        return a;
#else
        return __uint_as_float(max(__float_as_uint(fabsf(a)), __float_as_uint(fabsf(b))));
#endif
    }
};

/* Eight lanes hold a block. */
FORMAT_FUNCTION uint2 round_four(float4 x, float &scale) {
    larger_magnitude larger;
    scale = warp_reduce<8>(larger(larger(x.x, x.y), larger(x.z, x.w)), larger) * (1.0f / 32767);
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(fmaxf(scale, 1e-37f)));
    /* Adding 1.5 * 2^23 leaves the rounded value in the low half. */
    auto rounded = [=](float value) { return __float_as_uint(fmaf(value, inverse, 12582912.0f)); };
    return {__byte_perm(rounded(x.x), rounded(x.y), 0x5410),
            __byte_perm(rounded(x.z), rounded(x.w), 0x5410)};
}

/* BATCH loads are in flight at once, since their latency is what the whole block waits for. */
template <u32 BATCH, bool NORMED> FORMAT_FUNCTION void quantise_input(const matvec_task &task) {
    const u32 words = task.args.columns / 4;
    float *scales = (float *)(dynamic_memory + words * 8);
    float squares = 0;
#pragma unroll 1
    for (u32 base = threadIdx.x / 32 * 32; base < words; base += BATCH * blockDim.x) {
        float4 x[BATCH] = {};
        float4 weight[BATCH] = {};
        UNROLL
        for (u32 i = 0; i < BATCH; i++) {
            u32 word = base + threadIdx.x % 32 + i * blockDim.x;
            if (word < words)
                x[i] = ((const float4 *)task.input)[word];
            if (word < words && NORMED)
                weight[i] = ((const float4 *)task.norm_weight)[word];
        }
        UNROLL
        for (u32 i = 0; i < BATCH; i++) {
            u32 word = base + threadIdx.x % 32 + i * blockDim.x;
            float4 v = x[i];
            float4 w = weight[i];
            if (NORMED) {
                squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
                v = {v.x * w.x, v.y * w.y, v.z * w.z, v.w * w.w};
            }
            float scale;
            uint2 rounded = round_four(v, scale);
            if (word < words)
                *(uint2 *)(dynamic_memory + word_place(word)) = rounded;
            if (word < words && threadIdx.x % 8 == 0)
                scales[word / 8] = scale;
        }
    }
    if (NORMED)
        share_squares(task, squares);
}

template <class Format> struct integer_lane {
    static constexpr u32 BYTES = Format::BYTES;
    lane_activations x;
    u32 lane; /* past the end of a short slice, it repeats lane 0 with scales of zero */

    FORMAT_FUNCTION void load(const matvec_task &task, u32 slice) {
        const u32 lanes = task.args.columns / INTEGER_LANE_COLUMNS;
        u32 place = slice * 32 + threadIdx.x % 32;
        const bool inside = place < lanes << task.fold;
        lane = pinned(inside ? threadIdx.x % 32 : 0);
        place = inside ? place : 0;
        if (task.folds)
            place %= lanes;
        const float *scales = (const float *)(dynamic_memory + task.args.columns * 2);
        UNROLL
        for (u32 j = 0; j < 4; j++) {
            u32 run = Format::run_of(place, j);
            UNROLL
            for (u32 i = 0; i < 4; i += 2) {
                uint4 eight = *(const uint4 *)(dynamic_memory + word_place(run * 4 + i));
                x[j].values[i] = {eight.x, eight.y};
                x[j].values[i + 1] = {eight.z, eight.w};
            }
            x[j].scale = inside ? scales[run / 2] : 0.0f;
            x[j].minus_sum = 0;
            UNROLL
            for (u32 i = 0; i < 4; i++)
                x[j].minus_sum = dot_signed(0xffffffff, x[j].values[i], x[j].minus_sum);
        }
    }

    FORMAT_FUNCTION float dot(u32 slice) const {
        return Format::dot(slice, lane, x);
    }
};

struct integer_method {
    static FORMAT_FUNCTION void prepare(const matvec_task &task) {
        if (task.norm_weight)
            quantise_input<3, true>(task);
        else if (task.args.columns / 4 <= 3 * blockDim.x)
            quantise_input<3, false>(task);
        else
            quantise_input<8, false>(task);
        __syncthreads();
    }

    static FORMAT_FUNCTION void multiply(const matvec_task &task, warp_ring &ring,
                                         const strip_run &run) {
#define INTEGER_CASE(NAME, name) \
    case ID_##NAME:              \
        return multiply_strip<integer_lane<integer_format<name##_unpacker>>>(task, ring, run);
        switch (task.type) { UNPACKED_TYPES(INTEGER_CASE) }
    }
};

extern "C" __global__ void SHARES_MULTIPROCESSOR matvec_integer(MATVEC_PARAMETERS) {
    MATVEC_TASK(task, false, false);
    stream_rows<integer_method>(task);
}

/* For folded rows and for experts, whose registers would cost a dense model 5%. */
extern "C" __global__ void SHARES_MULTIPROCESSOR matvec_folded(MATVEC_PARAMETERS) {
    MATVEC_TASK(task, true, true);
    stream_rows<integer_method>(task);
}
