/* Matvec in f32 through the shared decoders: for every type, and for precise mode. */
#include "backends/cuda/ops/matvec.cuh"

#include "backends/cuda/ops/decoders.cuh"

/* A lane takes consecutive runs of 8 in a quantised row, so that they share their scales' decoding,
 * and runs 256 apart in a float row, so that the warp's loads use every bank. */
template <class Decoder> struct float_lane {
    static constexpr u32 WEIGHTS = Decoder::WEIGHTS, BYTES = Decoder::BYTES;
    static constexpr u32 SLICE = FLOAT_SLICE(WEIGHTS, BYTES);
    static constexpr u32 RUNS = SLICE / 256;
    static constexpr u32 APART = WEIGHTS > 1 ? 8 : 256;
    float x[RUNS][8];
    u32 columns; /* from this slice on */

    static FORMAT_FUNCTION u32 column_of(u32 run) {
        return threadIdx.x % 32 * (WEIGHTS > 1 ? RUNS * 8 : 8) + run * APART;
    }

    FORMAT_FUNCTION void load(const matvec_task &task, u32 slice) {
        columns = task.args.columns - slice * SLICE;
        UNROLL
        for (u32 i = 0; i < RUNS * 2; i++) {
            u32 column = column_of(i / 2) + i % 2 * 4;
            u32 word = column < columns ? (slice * SLICE + column) / 4 : 0;
            float4 v = ((const float4 *)task.input)[word];
            float4 w =
                task.norm_weight ? ((const float4 *)task.norm_weight)[word] : float4{1, 1, 1, 1};
            float *to = &x[i / 2][i % 2 * 4];
            to[0] = v.x * w.x;
            to[1] = v.y * w.y;
            to[2] = v.z * w.z;
            to[3] = v.w * w.w;
        }
    }

    FORMAT_FUNCTION float dot(u32 slice) const {
        float sum = 0;
        UNROLL
        for (u32 run = 0; run < RUNS; run++) {
            if (column_of(WEIGHTS > 1 ? 0 : run) >= columns)
                break;
            float weights[8];
            Decoder::decode(shared_at<unsigned char>(slice), column_of(0), run * APART, weights);
            UNROLL
            for (u32 i = 0; i < 8; i++)
                sum += weights[i] * x[run][i];
        }
        return sum;
    }
};

/* Float types need few registers, so they have a kernel of their own. */
template <bool QUANTISED> struct float_method {
    static FORMAT_FUNCTION void prepare(const matvec_task &task) {
        if (!task.norm_weight)
            return;
        float squares = 0;
        for (u32 word = threadIdx.x; word < task.args.columns / 4; word += blockDim.x) {
            float4 v = ((const float4 *)task.input)[word];
            squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
        }
        share_squares(task, squares);
    }

    static FORMAT_FUNCTION void multiply(const matvec_task &task, warp_ring &ring,
                                         const strip_run &run) {
#define FLOAT_CASE(NAME, name, id, weights, bytes)                       \
    case id:                                                             \
        if constexpr ((weights > 1) == QUANTISED)                        \
            multiply_strip<float_lane<name##_decoder>>(task, ring, run); \
        break;
        switch (task.type) { GPUHAL_WEIGHT_TYPES(FLOAT_CASE) }
    }
};

extern "C" __global__ void SHARES_MULTIPROCESSOR matvec_float(MATVEC_PARAMETERS) {
    MATVEC_TASK(task, false, true);
    stream_rows<float_method<false>>(task);
}

extern "C" __global__ void __launch_bounds__(MATVEC_DECODING_WARPS * 32, 1)
    matvec_decoding(MATVEC_PARAMETERS) {
    MATVEC_TASK(task, false, true);
    stream_rows<float_method<true>>(task);
}
