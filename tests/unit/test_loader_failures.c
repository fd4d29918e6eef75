/* Whatever stops a load, it says why and leaves nothing behind. */
#include "support/loader_rig.h"
#include "support/process.h"
#include "support/random.h"

#include <stdio.h>
#include <string.h>

static void bad_arguments_are_named(void **state) {
    loader_rig *rig = *state;
    const sample_model *sample = rig->sample;
    const struct {
        const gpuhal_load_desc *desc;
        const char *words;
    } cases[] = {
        {NULL, "desc"},
        {GPUHAL_DESC(gpuhal_load_desc, .flags = 0), "path"},
        {SAMPLE_LOAD(sample, .flags = 1 << 9), "flags"},
        {SAMPLE_LOAD(sample, .expansion = (gpuhal_expansion)4), "expansion"},
        {SAMPLE_LOAD(sample, .expand_on = (gpuhal_expansion_place)3), "expand_on"},
        {SAMPLE_LOAD(sample, .layout = (gpuhal_layout)2), "layout"},
        {SAMPLE_LOAD(sample, .direct_io = (gpuhal_direct_io)3), "direct_io"},
        {SAMPLE_LOAD(sample, .thread_count = 257), "threads"},
        {SAMPLE_LOAD(sample, .chunk_size = 100), "chunk"},
        {SAMPLE_LOAD(sample, .chunk_size = UINT64_MAX), "chunk"},
        {SAMPLE_LOAD(sample, .ring_size = 100), "ring"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(try_load(rig->gpu, cases[i].desc), GPUHAL_ERROR_INVALID_ARGUMENT,
                     cases[i].words);
    assert_fails(try_load(NULL, SAMPLE_LOAD(sample)), GPUHAL_ERROR_INVALID_ARGUMENT, "device");
    assert_fails(try_load(rig->gpu, GPUHAL_DESC(gpuhal_load_desc, .path = "absent.gguf")),
                 GPUHAL_ERROR_NOT_FOUND, "absent.gguf");
    assert_fails(gpuhal_model_measure(rig->context, gpuhal_device_get_info(rig->gpu),
                                      SAMPLE_LOAD(sample), &(gpuhal_load_stats){0}),
                 GPUHAL_ERROR_INVALID_ARGUMENT, "struct_size");
}

/* Gives the first two tensors these requests. */
static gpuhal_status use_requests(void *requests, const gpuhal_gguf_tensor *tensor,
                                  gpuhal_tensor_request *request) {
    if (tensor->index < 2)
        *request = ((gpuhal_tensor_request *)requests)[tensor->index];
    return GPUHAL_OK;
}

static gpuhal_status refuse(void *user, const gpuhal_gguf_tensor *tensor,
                            gpuhal_tensor_request *request) {
    (void)user;
    (void)request;
    return tensor->index == 2 ? gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED, "too odd") : GPUHAL_OK;
}

static void bad_requests_are_named(void **state) {
    loader_rig *rig = *state;
    gpuhal_buffer *buffer = NULL;
    gpuhal_buffer *foreign = NULL;
    assert_ok(
        gpuhal_buffer_create(rig->gpu, GPUHAL_DESC(gpuhal_buffer_desc, .size = 65536), &buffer));
    assert_ok(
        gpuhal_buffer_create(rig->cpu, GPUHAL_DESC(gpuhal_buffer_desc, .size = 65536), &foreign));
    struct {
        gpuhal_tensor_request requests[2];
        const char *words;
    } cases[] = {
        {{{.expansion = (gpuhal_expansion)9}}, "unknown expansion"},
        {{{.buffer = buffer, .offset = 8}}, "multiple of 16"},
        {{{.buffer = buffer, .offset = 32768}}, "in a buffer of 65536"},
        {{{.buffer = buffer, .offset = UINT64_MAX - 15}}, "in a buffer of 65536"},
        {{{.buffer = foreign}}, "cpu:0"},
        {{{.buffer = buffer}, {.buffer = buffer, .offset = 4096}}, "'t0' and 't1' overlap"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(try_load(rig->gpu, SAMPLE_LOAD(rig->sample, .filter = use_requests,
                                                    .user = cases[i].requests)),
                     GPUHAL_ERROR_INVALID_ARGUMENT, cases[i].words);
    assert_fails(try_load(rig->gpu, SAMPLE_LOAD(rig->sample, .filter = refuse)),
                 GPUHAL_ERROR_UNSUPPORTED, "'t2': too odd");
    gpuhal_buffer_release(buffer);
    gpuhal_buffer_release(foreign);
}

static void a_load_that_cannot_fit_allocates_nothing(void **state) {
    loader_rig *rig = *state;
    const gpuhal_load_desc *desc =
        SAMPLE_LOAD(rig->sample, .expansion = GPUHAL_EXPAND_F16, .chunk_size = SMALL_CHUNK);
    gpuhal_load_stats stats = assert_sample_loads(rig->sample, rig->gpu, desc);
    uint64_t needed = stats.device_bytes + stats.scratch_bytes;
    assert_int_equal(gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_PEAK_DEVICE_BYTES), needed);
    assert_int_equal(gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_PEAK_PINNED_BYTES),
                     stats.ring_size);

    loader_rig_replace_gpu(rig, GPUHAL_DESC(gpuhal_mock_device_desc, .memory_total = needed));
    assert_sample_loads(rig->sample, rig->gpu, desc);

    char words[64];
    snprintf(words, sizeof words, "needs %llu bytes", (unsigned long long)needed);
    loader_rig_replace_gpu(rig, GPUHAL_DESC(gpuhal_mock_device_desc, .memory_total = needed - 1));
    assert_fails(try_load(rig->gpu, desc), GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, words);
    assert_int_equal(gpuhal_mock_call_count(rig->mock, GPUHAL_MOCK_CREATE_BUFFER), 0);
    assert_int_equal(gpuhal_mock_call_count(rig->mock, GPUHAL_MOCK_CREATE_PINNED), 0);
}

static void use_small_sample(loader_rig *rig) {
    sample_model *sample = loader_rig_new_sample(rig);
    sample_add(sample, GPUHAL_TYPE_Q4_0, 256, 70);
    sample_add(sample, GPUHAL_TYPE_I32, 100, 31);
    sample_add(sample, GPUHAL_TYPE_I2_S, 128, 2);
    sample_save(sample, (gguf_writer){0});
}

static gpuhal_load_desc small_load(const loader_rig *rig, int place) {
    return *SAMPLE_LOAD(rig->sample, .expansion = place ? GPUHAL_EXPAND_F16 : GPUHAL_EXPAND_NONE,
                        .expand_on = (gpuhal_expansion_place)place, .thread_count = 2,
                        .chunk_size = SMALL_CHUNK);
}

/* A queue's last finish comes after every byte was seen to arrive, so its failure is harmless. */
static bool a_call_that_matters_failed(gpuhal_mock *mock) {
    gpuhal_mock_entry entry;
    for (uint64_t i = 0; gpuhal_mock_log_at(mock, i, &entry); i++)
        if (entry.injected != GPUHAL_OK && entry.call != GPUHAL_MOCK_FINISH)
            return true;
    return false;
}

/* Fails the first call, then the second, until the load makes no more. Returns how many it made. */
static uint64_t fail_each_call(loader_rig *rig, const gpuhal_load_desc *desc, uint32_t flags) {
    for (uint64_t skip = 0;; skip++) {
        gpuhal_mock_log_clear(rig->mock);
        uint64_t before = gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_INJECTED);
        assert_ok(gpuhal_mock_inject(rig->mock, GPUHAL_DESC(gpuhal_mock_failure_desc, .skip = skip,
                                                            .flags = flags, .message = "planted")));
        gpuhal_model *model = NULL;
        gpuhal_status status = gpuhal_model_load(rig->gpu, desc, &model);
        if (status != GPUHAL_OK)
            assert_fails(status, GPUHAL_ERROR_BACKEND, "planted");
        bool happened = gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_INJECTED) > before;
        assert_ok(gpuhal_mock_inject(rig->mock, NULL));
        if (status == GPUHAL_OK) {
            assert_false(a_call_that_matters_failed(rig->mock));
            assert_sample_loaded(rig->sample, model, desc->expansion);
        }
        gpuhal_model_release(model);
        assert_gpu_is_empty(rig);
        if (!happened)
            return skip;
        /* No failure is left over for the next load. */
        assert_ok(try_load(rig->gpu, desc));
    }
}

static void each_backend_call_may_fail(void **state) {
    loader_rig *rig = *state;
    use_small_sample(rig);
    for (int place = 0; place <= GPUHAL_EXPAND_ON_DEVICE; place++) {
        gpuhal_load_desc desc = small_load(rig, place);
        assert_true(fail_each_call(rig, &desc, 0) > 10);
        assert_true(fail_each_call(rig, &desc, GPUHAL_MOCK_FAIL_REPEAT) > 10);
        assert_true(fail_each_call(rig, &desc, GPUHAL_MOCK_FAIL_AT_WAIT) > 2);
    }
}

static void a_lost_device_ends_the_load(void **state) {
    loader_rig *rig = *state;
    assert_ok(gpuhal_mock_inject(
        rig->mock, GPUHAL_DESC(gpuhal_mock_failure_desc, .call = GPUHAL_MOCK_WRITE, .skip = 5,
                               .status = GPUHAL_ERROR_DEVICE_LOST, .message = "fell off the bus")));
    const gpuhal_load_desc *desc =
        SAMPLE_LOAD(rig->sample, .thread_count = 3, .chunk_size = SMALL_CHUNK);
    assert_fails(try_load(rig->gpu, desc), GPUHAL_ERROR_DEVICE_LOST, "fell off the bus");
    assert_fails(try_load(rig->gpu, desc), GPUHAL_ERROR_DEVICE_LOST, "fell off the bus");
}

static void each_host_allocation_may_fail(void **state) {
    loader_rig *rig = *state;
    use_small_sample(rig);
    for (int i = 0; i < 6; i++) {
        gpuhal_device *device = i % 2 ? rig->cpu : rig->gpu;
        gpuhal_load_desc desc = small_load(rig, i / 2);
        size_t count = 0;
        for (bool happened = true; happened; count++) {
            gpuhal_model *model = NULL;
            meter_plan_failure(&rig->host, count + 1, false);
            gpuhal_status status = gpuhal_model_load(device, &desc, &model);
            happened = meter_relent(&rig->host);
            if (status == GPUHAL_OK)
                assert_sample_loaded(rig->sample, model, desc.expansion);
            else if (status != GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY) /* which is the host's here */
                assert_fails(status, GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "out of");
            gpuhal_model_release(model);
            assert_gpu_is_empty(rig);
        }
        assert_true(count > 10);
    }
}

static bool stop_at(void *limit, uint64_t done, uint64_t total) {
    return done * 100 < total * *(uint64_t *)limit;
}

/* Loads whole, or cancels from the callback, by a call, or by releasing. */
static void run_cycle(loader_rig *rig, int cycle, uint64_t *random) {
    enum { WHOLE, BY_CALLBACK, BY_CALL, BY_RELEASE, ENDINGS };
    int ending = cycle % ENDINGS;
    uint64_t percent = ending == BY_CALLBACK ? random_below(random, 101) : 200;
    gpuhal_load_desc desc = small_load(rig, (int)random_below(random, 3));
    desc.direct_io = (gpuhal_direct_io)random_below(random, 3);
    desc.progress = stop_at;
    desc.user = &percent;
    gpuhal_model *model = NULL;
    assert_ok(gpuhal_model_load_async(cycle / ENDINGS % 2 ? rig->cpu : rig->gpu, &desc, &model));
    if (ending >= BY_CALL)
        gpuhal_model_wait(model, random_below(random, 1 << random_below(random, 21)));
    if (ending == BY_CALL)
        gpuhal_model_cancel(model);
    if (ending != BY_RELEASE) {
        gpuhal_status status = gpuhal_model_wait(model, GPUHAL_FOREVER);
        if (ending == WHOLE || (ending == BY_CALL && status == GPUHAL_OK)) {
            assert_sample_loaded(rig->sample, model, desc.expansion);
        } else {
            assert_fails(status, GPUHAL_ERROR_CANCELLED, "cancelled");
            assert_gpu_is_empty(rig);
        }
    }
    gpuhal_model_release(model);
}

static void cycles_and_cancels_leak_nothing(void **state) {
    loader_rig *rig = *state;
    /* The first loads make the kernels, which the devices keep. */
    gpuhal_load_desc first = small_load(rig, GPUHAL_EXPAND_ON_DEVICE);
    assert_ok(try_load(rig->gpu, &first));
    assert_ok(try_load(rig->cpu, &first));
    size_t held = rig->host.live_bytes;
    process_resources before = process_snapshot();
    uint64_t random = 1;
    for (int cycle = 0; cycle < 200; cycle++) {
        run_cycle(rig, cycle, &random);
        assert_int_equal(rig->host.live_bytes, held);
        assert_gpu_is_empty(rig);
    }
    assert_process_holds(before);
    assert_false(process_maps(rig->sample->path.text));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOADER_TEST(bad_arguments_are_named),
        LOADER_TEST(bad_requests_are_named),
        LOADER_TEST(a_load_that_cannot_fit_allocates_nothing),
        LOADER_TEST(each_backend_call_may_fail),
        LOADER_TEST(a_lost_device_ends_the_load),
        LOADER_TEST(each_host_allocation_may_fail),
        LOADER_TEST(cycles_and_cancels_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
