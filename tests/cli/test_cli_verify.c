/* That verifying a load finds what differs from the file. */
#include "common/verify.h"
#include "support/loader_rig.h"

static void verifying_finds_one_wrong_byte(void **state) {
    loader_rig *rig = *state;
    for (int expansion = GPUHAL_EXPAND_NONE; expansion <= GPUHAL_EXPAND_BF16; expansion++) {
        gpuhal_model *model = NULL;
        gpuhal_weight *weight = NULL;
        gpuhal_queue *queue = NULL;
        assert_ok(gpuhal_model_load(
            rig->gpu, SAMPLE_LOAD(rig->sample, .expansion = (gpuhal_expansion)expansion), &model));
        assert_ok(cli_verify_model(model, rig->context));

        uint8_t byte = 0;
        assert_ok(gpuhal_model_weight(model, "t3", &weight));
        assert_ok(gpuhal_weight_read(weight, &byte, 40000, 1));
        byte ^= 1;
        const gpuhal_segment *segment = gpuhal_weight_get_info(weight)->segments;
        assert_ok(gpuhal_queue_create(rig->gpu, NULL, &queue));
        assert_ok(gpuhal_queue_write(queue, segment->buffer, segment->offset + 40000, &byte, 1));
        gpuhal_queue_release(queue);
        assert_fails(cli_verify_model(model, rig->context), GPUHAL_ERROR_BACKEND,
                     "'t3' differs from the file at byte 40000");
        gpuhal_model_release(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOADER_TEST(verifying_finds_one_wrong_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
