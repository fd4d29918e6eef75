/* Ranks' shares of a model. */
#include "support/layered_model.h"
#include "support/mock_rig.h"

#include "platform/system_files.h"

#include <stdio.h>
#include <string.h>

static void ranks_share_the_layers(void **state) {
    sample_model *sample = *state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, NULL));
    const char *const patterns[] = {"######.........", ".#....####.....", ".#........##...",
                                    ".#..........###"};
    gpuhal_model *model;
    for (uint32_t rank = 0; rank < 4; rank++) {
        assert_ok(gpuhal_model_load(
            rig.device, SAMPLE_LOAD(sample, .rank = rank, .rank_count = 4, .thread_count = 1),
            &model));
        assert_holds(model, sample, patterns[rank]);
        gpuhal_model_release(model);
    }
    assert_invalid(
        gpuhal_model_load(rig.device, SAMPLE_LOAD(sample, .rank = 4, .rank_count = 4), &model),
        "no rank 4");
    assert_invalid(gpuhal_model_load(rig.device, SAMPLE_LOAD(sample, .rank_count = 7), &model),
                   "6 layers");
    rig_close(&rig);
}

static void assert_has_its_rows(gpuhal_model *model, const sample_model *sample, uint32_t rank,
                                gpuhal_expansion expansion) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < sample->count; i++) {
        sample_tensor part = sample->tensors[i];
        uint32_t tail = gpuhal_type_get_info(part.type)->tail_bytes;
        uint8_t *data = test_malloc(part.size + 1);
        if (part.rows > 1) {
            gpuhal_share share = gpuhal_share_of(part.rows, rank, 3);
            uint64_t row_size = (part.size - tail) / part.rows;
            memcpy(data, part.data + share.first * row_size, share.count * row_size);
            memcpy(data + share.count * row_size, part.data + part.size - tail, tail);
            part.data = data;
            part.rows = share.count;
            part.size = share.count * row_size + tail;
        }
        gpuhal_weight *weight;
        assert_ok(gpuhal_model_weight_at(model, i, &weight));
        assert_true(sample_matches(&part, weight, expansion));
        bytes += part.size;
        test_free(data);
    }
    assert_int_equal(stats_of(model).file_bytes, bytes);
}

static gpuhal_status ask_too_much(void *user, const gpuhal_gguf_tensor *tensor,
                                  gpuhal_tensor_request *request) {
    (void)user;
    (void)tensor;
    request->rows.first++;
    return GPUHAL_OK;
}

static void ranks_share_the_rows(void **state) {
    (void)state;
    assert_int_equal(gpuhal_share_of(8, 1, 3).first, 3);
    assert_int_equal(gpuhal_share_of(8, 2, 3).first, 6);
    assert_int_equal(gpuhal_share_of(8, 2, 3).count, 2);
    sample_model *sample = sample_mixed();
    gpuhal_context *context;
    assert_ok(gpuhal_context_create(NULL, &context));
    assert_ok(gpuhal_mock_register(context, NULL, NULL));
    for (uint32_t run = 0; run < 12; run++) {
        gpuhal_device *device;
        gpuhal_model *model;
        gpuhal_expansion expansion = run / 6 ? GPUHAL_EXPAND_F16 : GPUHAL_EXPAND_NONE;
        assert_ok(gpuhal_device_open(context, run % 2 ? "mock:0" : "cpu:0", &device));
        assert_ok(gpuhal_model_load(device,
                                    SAMPLE_LOAD(sample, .rank = run % 3, .rank_count = 3,
                                                .split = GPUHAL_SPLIT_ROWS, .expansion = expansion),
                                    &model));
        assert_has_its_rows(model, sample, run % 3, expansion);
        gpuhal_model_release(model);
        assert_invalid(
            gpuhal_model_load(device, SAMPLE_LOAD(sample, .filter = ask_too_much), &model),
            "rows past");
        gpuhal_device_release(device);
    }
    gpuhal_context_release(context);
    sample_free(sample);
}

static uint64_t bytes_read_by_this_process(void) {
    char text[GHAL_SYSTEM_TEXT_SIZE];
    ghal_system_text("", "proc/self/io", text, sizeof text);
    return ghal_system_parse(ghal_system_field(text, "rchar"));
}

static void a_rank_reads_only_its_share(void **state) {
    (void)state;
    if (bytes_read_by_this_process() == GPUHAL_UNKNOWN)
        skip_because("this system does not count the bytes that a process reads");
    enum { RANKS = 4, TENSOR_BYTES = 256 * 256 * 4, SLACK = TENSOR_BYTES / 4 };
    sample_model *sample = sample_create();
    for (int i = 0; i < 2 * RANKS; i++) {
        char name[32];
        snprintf(name, sizeof name, "blk.%d.t%d", i % RANKS, i);
        add_f32(sample, name, 256, 256);
    }
    sample_save(sample, (gguf_writer){0});
    mock_rig rig = {0};
    gpuhal_gguf *file;
    assert_ok(rig_open(&rig, NULL));
    assert_ok(gpuhal_gguf_open(sample->path.text, &file));
    for (gpuhal_split split = GPUHAL_SPLIT_LAYERS; split <= GPUHAL_SPLIT_ROWS; split++) {
        gpuhal_model *model;
        uint64_t before = bytes_read_by_this_process();
        assert_ok(gpuhal_model_load(rig.device,
                                    GPUHAL_DESC(gpuhal_load_desc, .file = file, .rank = 1,
                                                .rank_count = RANKS, .split = split),
                                    &model));
        assert_in_range(bytes_read_by_this_process() - before, 2 * TENSOR_BYTES,
                        2 * TENSOR_BYTES + SLACK);
        gpuhal_model_release(model);
    }
    gpuhal_gguf_release(file);
    rig_close(&rig);
    sample_free(sample);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LAYERED_TEST(ranks_share_the_layers),
        cmocka_unit_test(ranks_share_the_rows),
        cmocka_unit_test(a_rank_reads_only_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
