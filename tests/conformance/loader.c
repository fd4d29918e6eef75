/* What a load leaves on every device. */
#include "conformance/harness.h"
#include "support/random.h"
#include "support/sample_model.h"

#include <string.h>

static sample_model *keep(fixture *f, sample_model *sample) {
    return fixture_defer(f, sample_free, sample);
}

static void release_model(void *model) {
    gpuhal_model_release(model);
}

static gpuhal_model *load(fixture *f, const gpuhal_load_desc *desc) {
    gpuhal_model *model = NULL;
    assert_ok(gpuhal_model_load(f->device, desc, &model));
    return fixture_defer(f, release_model, model);
}

static void require_ops(const fixture *f) {
    if (f->info->dialect == GPUHAL_DIALECT_NONE)
        skip_because("%s runs no ops", f->info->id);
}

static void keeps_every_type_as_stored(fixture *f) {
    sample_model *sample = keep(f, sample_of_all_types());
    assert_sample_loads(sample, f->device, SAMPLE_LOAD(sample, .layout = GPUHAL_LAYOUT_OPTIMAL));
    assert_sample_loads(sample, f->device, SAMPLE_LOAD(sample, .flags = GPUHAL_LOAD_MAP));
    assert_sample_loads(sample, f->device,
                        SAMPLE_LOAD(sample, .flags = GPUHAL_LOAD_NO_MAP, .thread_count = 3,
                                    .chunk_size = SMALL_CHUNK));
}

/* Both places and any number of threads are held to the same bits: decoding on one thread. */
static void expand_every_type(fixture *f, gpuhal_expansion_place place) {
    sample_model *sample = keep(f, sample_of_all_types());
    for (int expansion = GPUHAL_EXPAND_F32; expansion <= GPUHAL_EXPAND_BF16; expansion++) {
        if (f->mock_flags && expansion != GPUHAL_EXPAND_F16)
            continue;
        gpuhal_load_stats stats = assert_sample_loads(
            sample, f->device,
            SAMPLE_LOAD(sample, .expansion = (gpuhal_expansion)expansion, .expand_on = place,
                        .thread_count = 4, .queue_count = 3, .chunk_size = SMALL_CHUNK));
        assert_int_equal(stats.expanded_on, place);
        assert_int_equal(stats.thread_count, 4);
    }
}

static void expands_every_type_on_the_host(fixture *f) {
    expand_every_type(f, GPUHAL_EXPAND_ON_HOST);
}

static void expands_every_type_on_the_device(fixture *f) {
    require_ops(f);
    expand_every_type(f, GPUHAL_EXPAND_ON_DEVICE);
}

static void a_scale_of_zero_gives_zeros(fixture *f) {
    require_ops(f);
    sample_model *sample = keep(f, sample_create());
    sample_tensor *tensor = sample_add(sample, GPUHAL_TYPE_I2_S, 128, 5);
    memset(tensor->data + tensor->size - 32, 0, 32);
    sample_save(sample, (gguf_writer){0});
    assert_sample_loads(sample, f->device, SAMPLE_LOAD(sample));
    for (int place = GPUHAL_EXPAND_ON_HOST; place <= GPUHAL_EXPAND_ON_DEVICE; place++)
        assert_sample_loads(sample, f->device,
                            SAMPLE_LOAD(sample, .expansion = GPUHAL_EXPAND_F16,
                                        .expand_on = (gpuhal_expansion_place)place));
}

static void any_tuning_gives_the_same_bytes(fixture *f) {
    require_ops(f);
    sample_model *sample = keep(f, sample_mixed());
    for (int i = 0; i < 24; i++) {
        gpuhal_load_desc desc = *SAMPLE_LOAD(sample);
        desc.flags = (uint32_t)random_below(&f->random, 2);
        desc.expansion = (gpuhal_expansion)(i % 2 * random_below(&f->random, 4));
        desc.expand_on = (gpuhal_expansion_place)random_below(&f->random, 3);
        desc.direct_io = (gpuhal_direct_io)random_below(&f->random, 3);
        desc.thread_count = (uint32_t)random_below(&f->random, 6);
        desc.queue_count = (uint32_t)random_below(&f->random, 4);
        desc.chunk_size = i % 5 ? SMALL_CHUNK + random_below(&f->random, 30000) : 0;
        desc.ring_size = i % 3 ? SMALL_CHUNK + random_below(&f->random, 200000) : 0;
        gpuhal_load_stats stats = assert_sample_loads(sample, f->device, &desc);
        assert_true(!desc.thread_count || stats.thread_count <= desc.thread_count);
        assert_true(!desc.queue_count || stats.queue_count <= desc.queue_count);
        assert_true(!desc.chunk_size || stats.chunk_size <= desc.chunk_size);
        assert_true(!desc.ring_size || stats.ring_size <= desc.ring_size);
    }
}

/* Each weight is read as soon as it is handed out, while the rest are on their way. */
static void asynchronous_equals_synchronous(fixture *f) {
    sample_model *sample = keep(f, sample_mixed());
    for (int expansion = GPUHAL_EXPAND_NONE; expansion <= GPUHAL_EXPAND_F32; expansion++) {
        const gpuhal_load_desc *desc = SAMPLE_LOAD(sample, .expansion = (gpuhal_expansion)expansion,
                                                   .thread_count = 3, .chunk_size = SMALL_CHUNK);
        gpuhal_load_stats expected = assert_sample_loads(sample, f->device, desc);
        gpuhal_model *model = NULL;
        assert_ok(gpuhal_model_load_async(f->device, desc, &model));
        fixture_defer(f, release_model, model);
        assert_sample_loaded(sample, model, desc->expansion);
        assert_ok(gpuhal_model_wait(model, GPUHAL_FOREVER));
        assert_int_equal(stats_of(model).weight_bytes, expected.weight_bytes);
        assert_int_equal(stats_of(model).device_bytes, expected.device_bytes);
    }
}

typedef struct placement {
    gpuhal_buffer *buffer;
    uint64_t offset;
    uint32_t index;
} placement;

static gpuhal_status place_one(void *user, const gpuhal_gguf_tensor *tensor,
                               gpuhal_tensor_request *request) {
    const placement *wish = user;
    if (tensor->index == wish->index) {
        request->buffer = wish->buffer;
        request->offset = wish->offset;
    }
    return GPUHAL_OK;
}

static void loads_into_the_callers_buffer(fixture *f) {
    require_ops(f);
    sample_model *sample = keep(f, sample_mixed());
    const sample_tensor *tensor = &sample->tensors[3];
    for (int place = GPUHAL_EXPAND_ON_FASTER; place <= GPUHAL_EXPAND_ON_DEVICE; place++) {
        gpuhal_expansion expansion = place ? GPUHAL_EXPAND_F16 : GPUHAL_EXPAND_NONE;
        uint64_t size = place ? tensor->columns * tensor->rows * 2 : tensor->size;
        guarded region = guarded_create(f, 16 + size, NULL);
        placement wish = {region.buffer, region.offset + 16, 3};
        gpuhal_model *model =
            load(f, SAMPLE_LOAD(sample, .filter = place_one, .user = &wish, .expansion = expansion,
                                .expand_on = (gpuhal_expansion_place)place, .thread_count = 2,
                                .chunk_size = SMALL_CHUNK));
        assert_sample_loaded(sample, model, expansion);
        gpuhal_weight *weight = NULL;
        assert_ok(gpuhal_model_weight_at(model, 3, &weight));
        assert_ptr_equal(gpuhal_weight_get_info(weight)->segments[0].buffer, region.buffer);
        assert_int_equal(gpuhal_weight_get_info(weight)->segments[0].offset, wish.offset);
        assert_int_equal(((uint8_t *)guarded_download(f, region))[15], GUARD_BYTE);
    }
}

static void a_retained_weight_outlives_its_model(fixture *f) {
    sample_model *sample = keep(f, sample_mixed());
    gpuhal_model *model = NULL;
    gpuhal_weight *weight = NULL;
    assert_ok(gpuhal_model_load(f->device, SAMPLE_LOAD(sample), &model));
    assert_ok(gpuhal_model_weight(model, "t3", &weight));
    gpuhal_weight_retain(weight);
    gpuhal_model_release(model);
    assert_true(sample_matches(&sample->tensors[3], weight, GPUHAL_EXPAND_NONE));
    gpuhal_weight_release(weight);
}

static void ops_can_use_loaded_weights(fixture *f) {
    require_ops(f);
    sample_model *sample = keep(f, sample_mixed());
    const sample_tensor *tensor = &sample->tensors[0];
    gpuhal_weight *weight = NULL;
    assert_ok(gpuhal_model_weight_at(load(f, SAMPLE_LOAD(sample)), 0, &weight));
    const int32_t row = (int32_t)tensor->rows - 1;
    uint64_t size = tensor->columns * sizeof(float);
    guarded id = guarded_create(f, sizeof row, &row);
    guarded output = guarded_create(f, size, NULL);
    assert_ok(gpuhal_op_embed(
        f->queue, GPUHAL_DESC(gpuhal_embed_desc, .table = weight,
                              .ids = gpuhal_view_1d(id.buffer, id.offset, GPUHAL_TYPE_I32, 1),
                              .output = gpuhal_view_2d(output.buffer, output.offset,
                                                       GPUHAL_TYPE_F32, tensor->columns, 1))));
    float *expected = fixture_allocate(f, size);
    assert_ok(gpuhal_dequantize(
        NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = tensor->type, .count = tensor->columns,
                          .input = tensor->data + tensor->size / tensor->rows * (uint64_t)row,
                          .output = expected)));
    assert_memory_equal(guarded_download(f, output), expected, size);
}

static void measuring_foretells_a_load(fixture *f) {
    sample_model *sample = keep(f, sample_mixed());
    for (int expansion = GPUHAL_EXPAND_NONE; expansion <= GPUHAL_EXPAND_F16; expansion++) {
        const gpuhal_load_desc *desc = SAMPLE_LOAD(sample, .expansion = (gpuhal_expansion)expansion,
                                                   .thread_count = 2, .chunk_size = SMALL_CHUNK);
        gpuhal_load_stats foretold = {.struct_size = sizeof foretold};
        assert_ok(gpuhal_model_measure(f->context, f->info, desc, &foretold));
        gpuhal_load_stats found = assert_sample_loads(sample, f->device, desc);
        assert_memory_equal(&foretold, &found, offsetof(gpuhal_load_stats, expanded_on));
        assert_true(found.seconds > 0 && found.setup_seconds <= found.seconds);
        assert_true(found.busy_fraction > 0 && found.busy_fraction <= 1);
    }
}

SUITE(loader, TEST(keeps_every_type_as_stored), TEST(expands_every_type_on_the_host),
      TEST(expands_every_type_on_the_device), TEST(a_scale_of_zero_gives_zeros),
      TEST(any_tuning_gives_the_same_bytes), TEST(asynchronous_equals_synchronous),
      TEST(loads_into_the_callers_buffer), TEST(a_retained_weight_outlives_its_model),
      TEST(ops_can_use_loaded_weights), TEST(measuring_foretells_a_load))
