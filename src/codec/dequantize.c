#include <gpuhal/codec.h>

#include "codec/decode.h"
#include "codec/tasks.h"
#include "platform/descriptor.h"
#include "platform/float_mode.h"

typedef struct decode_job {
    gpuhal_dequantize_desc desc;
    const gpuhal_type_info *input;
    size_t value_size;
} decode_job;

static void decode_task(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    const decode_job *job = user;
    uint64_t first = index * GHAL_TASK_WEIGHTS;
    uint64_t offset = first / job->input->block_weights * job->input->block_bytes;
    ghal_decode(job->desc.type, (const uint8_t *)job->desc.input + offset,
                ghal_min(job->desc.count - first, GHAL_TASK_WEIGHTS), job->desc.scale,
                job->desc.output_type, (uint8_t *)job->desc.output + first * job->value_size);
}

static gpuhal_status dequantize(gpuhal_context *context, const gpuhal_dequantize_desc *desc) {
    decode_job job;
    job.desc = *desc;
    desc = &job.desc;

    uint64_t input_size = 0, output_size = 0;
    GHAL_TRY(gpuhal_type_tensor_size(desc->type, desc->count, 1, &input_size));
    job.input = gpuhal_type_get_info(desc->type);
    if (!job.input->has_decoder)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "%s has no decoder", job.input->name);
    GHAL_REQUIRE(desc->output_type == GPUHAL_TYPE_F32 || desc->output_type == GPUHAL_TYPE_F16 ||
                     desc->output_type == GPUHAL_TYPE_BF16,
                 "the output type is id %u, not F32, F16 or BF16", (unsigned)desc->output_type);
    GHAL_TRY(gpuhal_type_tensor_size(desc->output_type, desc->count, 1, &output_size));
    job.value_size = gpuhal_type_get_info(desc->output_type)->block_bytes;
    GHAL_TRY(ghal_check_spans(desc->input, input_size - job.input->tail_bytes, desc->output,
                              output_size));
    GHAL_REQUIRE((uintptr_t)desc->output % job.value_size == 0,
                 "the output is not aligned to %zu bytes", job.value_size);
    GHAL_REQUIRE(desc->scale != 0 || !job.input->tail_bytes,
                 "%s needs a scale: the f32 after the tensor's last block", job.input->name);

    if (job.desc.scale == 0)
        job.desc.scale = 1;
    ghal_run_tasks(context, ghal_divide_up(desc->count, GHAL_TASK_WEIGHTS), decode_task, &job);
    return GPUHAL_OK;
}

gpuhal_status gpuhal_dequantize(gpuhal_context *context, const gpuhal_dequantize_desc *desc) {
    GHAL_REQUIRE_GIVEN(desc);
    gpuhal_dequantize_desc d;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    ghal_float_mode mode;
    ghal_float_mode_enter(&mode);
    gpuhal_status status = dequantize(context, &d);
    ghal_float_mode_leave(&mode);
    return status;
}
