/* Built with no fused multiply-add, which would change how Q4_0 rounds. */
#include <gpuhal/codec.h>

#include "codec/tasks.h"
#include "kernels/dialects/host_half.h"
#include "platform/descriptor.h"
#include "platform/float_mode.h"

#include <inttypes.h>
#include <math.h>

/* The input is cut into the same parts whatever the thread count, so that sums come out the same.
 */
enum { MAX_PARTS = 256 };

typedef struct part {
    uint64_t first, end;
    uint64_t bad;  /* the first weight that cannot be stored, or `end` */
    uint64_t kept; /* I2_S: the weights above the threshold, and the sum of their magnitudes */
    double sum;
} part;

typedef struct quantize_job {
    gpuhal_quantize_desc desc;
    float threshold;
    uint64_t part_count;
    part parts[MAX_PARTS];
} quantize_job;

/* The first of the values with the largest magnitude, where NaN is above infinity. */
static float peak_of_32(const float *values) {
    int32_t largest = 0;
    for (int i = 0; i < 32; i++) {
        int32_t magnitude = (int32_t)(ghal_float_bits(values[i]) & 0x7fffffff);
        largest = magnitude > largest ? magnitude : largest;
    }
    while ((int32_t)(ghal_float_bits(*values) & 0x7fffffff) != largest)
        values++;
    return largest ? *values : 0;
}

static bool fits_f16(float scale) {
    return (ghal_round_to_f16(scale) & 0x7fff) < 0x7c00;
}

/* A scale with no finite inverse is zero as an f16, so its codes do not matter. */
static float inverse_of(float scale) {
    return fabsf(scale) > 0x1p-128f ? 1 / scale : 0;
}

static void encode_q8_0(const float *restrict values, float inverse, uint8_t *restrict codes) {
    for (int i = 0; i < 32; i++) {
        /* roundf, in a form that vectorises: adding a whole 0.5 would carry 0.49999997 up to 1. */
        float scaled = values[i] * inverse;
        codes[i] = (uint8_t)(int)(scaled + copysignf(0x1.fffffep-2f, scaled));
    }
}

static void encode_q4_0(const float *restrict values, float inverse, uint8_t *restrict codes) {
    for (int i = 0; i < 16; i++) {
        int low = (int)(values[i] * inverse + 8.5f);
        int high = (int)(values[i + 16] * inverse + 8.5f);
        codes[i] = (uint8_t)((low < 15 ? low : 15) | (high < 15 ? high : 15) << 4);
    }
}

static float scale_for(gpuhal_type type, float peak) {
    return type == GPUHAL_TYPE_Q8_0 ? fabsf(peak) / 127 : peak / -8;
}

static void encode_scaled_blocks(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    quantize_job *job = user;
    part *own = &job->parts[index];
    const gpuhal_type type = job->desc.type;
    const uint32_t block_bytes = gpuhal_type_get_info(type)->block_bytes;
    for (uint64_t i = own->first; i < own->end; i += 32) {
        const float *values = job->desc.input + i;
        float scale = scale_for(type, peak_of_32(values));
        if (!fits_f16(scale)) {
            while (fits_f16(scale_for(type, job->desc.input[i])))
                i++;
            own->bad = i;
            return;
        }
        uint8_t *block = (uint8_t *)job->desc.output + i / 32 * block_bytes;
        uint16_t half = ghal_round_to_f16(scale);
        memcpy(block, &half, sizeof half);
        if (type == GPUHAL_TYPE_Q8_0)
            encode_q8_0(values, inverse_of(scale), block + sizeof half);
        else
            encode_q4_0(values, inverse_of(scale), block + sizeof half);
    }
}

static void sum_magnitudes(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    quantize_job *job = user;
    part *own = &job->parts[index];
    double sum = 0;
    uint64_t i = own->first;
    for (; i < own->end && isfinite(job->desc.input[i]); i++)
        sum += fabsf(job->desc.input[i]);
    own->sum = sum;
    own->bad = i;
}

static void encode_ternary_blocks(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    quantize_job *job = user;
    part *own = &job->parts[index];
    const float threshold = job->threshold;
    uint8_t *output = job->desc.output;
    double sum = 0;
    uint64_t kept = 0;
    for (uint64_t byte = own->first / 4; byte < own->end / 4; byte++) {
        const float *values = job->desc.input + byte / 32 * 128 + byte % 32;
        int codes = 0;
        for (size_t i = 0; i < 128; i += 32) {
            int sign = (values[i] > threshold) - (values[i] < -threshold);
            codes = codes << 2 | (sign + 1);
            sum += (double)sign * values[i];
            kept += sign != 0;
        }
        output[byte] = (uint8_t)codes;
    }
    own->sum = sum;
    own->kept = kept;
}

/* Runs `task` on every part, and adds up their results in order. */
static gpuhal_status run_parts(gpuhal_context *context, quantize_job *job, ghal_task task,
                               part *total) {
    ghal_run_tasks(context, job->part_count, task, job);
    *total = (part){0};
    for (const part *each = job->parts; each < job->parts + job->part_count; each++) {
        GHAL_REQUIRE(each->bad == each->end, "weight %" PRIu64 " is %g, which %s cannot hold",
                     each->bad, job->desc.input[each->bad],
                     gpuhal_type_get_info(job->desc.type)->name);
        total->sum += each->sum;
        total->kept += each->kept;
    }
    return GPUHAL_OK;
}

static gpuhal_status quantize_ternary(gpuhal_context *context, quantize_job *job) {
    part total;
    GHAL_TRY(run_parts(context, job, sum_magnitudes, &total));
    job->threshold = (float)(total.sum / (double)ghal_max(job->desc.count, 1) / 2);
    GHAL_TRY(run_parts(context, job, encode_ternary_blocks, &total));
    float scale = total.kept ? (float)(total.sum / (double)total.kept) : 1;
    uint8_t *tail = (uint8_t *)job->desc.output + job->desc.count / 4;
    memset(tail, 0, gpuhal_type_get_info(GPUHAL_TYPE_I2_S)->tail_bytes);
    memcpy(tail, &scale, sizeof scale);
    return GPUHAL_OK;
}

static void cut_into_parts(quantize_job *job) {
    uint64_t count = job->desc.count;
    uint64_t step = ghal_round_up(ghal_divide_up(count, MAX_PARTS), GHAL_TASK_WEIGHTS);
    job->part_count = 0;
    for (uint64_t first = 0; first < count; first += step) {
        uint64_t end = ghal_min(first + step, count);
        job->parts[job->part_count++] = (part){.first = first, .end = end, .bad = end};
    }
}

static gpuhal_status quantize(gpuhal_context *context, const gpuhal_quantize_desc *desc) {
    quantize_job job;
    job.desc = *desc;
    desc = &job.desc;

    uint64_t input_size = 0, output_size = 0;
    GHAL_TRY(gpuhal_type_tensor_size(desc->type, desc->count, 1, &output_size));
    if (desc->type != GPUHAL_TYPE_Q8_0 && desc->type != GPUHAL_TYPE_Q4_0 &&
        desc->type != GPUHAL_TYPE_I2_S)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED,
                         "there is no quantiser for %s, only for Q8_0, Q4_0 and I2_S",
                         gpuhal_type_get_info(desc->type)->name);
    GHAL_TRY(gpuhal_type_tensor_size(GPUHAL_TYPE_F32, desc->count, 1, &input_size));
    GHAL_REQUIRE(desc->output_size >= output_size,
                 "the output has %" PRIu64 " bytes and needs %" PRIu64, desc->output_size,
                 output_size);
    GHAL_TRY(ghal_check_spans(desc->input, input_size, desc->output, output_size));

    cut_into_parts(&job);
    if (desc->type == GPUHAL_TYPE_I2_S)
        return quantize_ternary(context, &job);
    part total;
    return run_parts(context, &job, encode_scaled_blocks, &total);
}

gpuhal_status gpuhal_quantize(gpuhal_context *context, const gpuhal_quantize_desc *desc) {
    GHAL_REQUIRE_GIVEN(desc);
    gpuhal_quantize_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    ghal_float_mode mode;
    ghal_float_mode_enter(&mode);
    gpuhal_status status = quantize(context, &d);
    ghal_float_mode_leave(&mode);
    return status;
}
