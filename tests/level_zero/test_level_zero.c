/* The Level Zero backend's host logic, where it takes the fake's controls to reach. */
#include "support/check.h"

#include "level_zero/fake.h"
#include "support/scratch.h"

#include <gpuhal/portable.h>

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const gpuhal_portable_desc ghal_level_zero_matvec_quantise_input_kernel;

static struct {
    gpuhal_context *context;
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_event *events[2];
} rig;

static void start_backend(void) {
    assert_ok(gpuhal_context_create(NULL, &rig.context));
    if (gpuhal_context_probe_backend(rig.context, "level_zero") != GPUHAL_OK)
        skip_because("the fake needs an OpenCL CPU driver");
}

static void open_rig(void) {
    start_backend();
    assert_ok(gpuhal_device_open(rig.context, "level_zero", &rig.device));
    assert_ok(gpuhal_queue_create(rig.device, NULL, &rig.queue));
    for (int i = 0; i < 2; i++)
        assert_ok(gpuhal_event_create(rig.device,
                                      GPUHAL_DESC(gpuhal_event_desc, .flags = GPUHAL_EVENT_TIMING),
                                      &rig.events[i]));
}

static int close_rig(void **state) {
    (void)state;
    gpuhal_event_release(rig.events[0]);
    gpuhal_event_release(rig.events[1]);
    gpuhal_queue_release(rig.queue);
    gpuhal_device_release(rig.device);
    gpuhal_context_release(rig.context);
    memset(&rig, 0, sizeof rig);
    unsetenv("GPUHAL_CACHE_DIR");
    int pools_left = fake.pools;
    fake = (fake_controls){0};
    return pools_left;
}

static void devices_are_described(void **state) {
    (void)state;
    start_backend();
    gpuhal_device_list *list;
    assert_ok(gpuhal_device_list_create(rig.context, "level_zero", 0, &list));
    assert_int_equal(gpuhal_device_list_count(list), 2);
    const gpuhal_device_info *discrete = gpuhal_device_list_at(list, 0);
    const gpuhal_device_info *integrated = gpuhal_device_list_at(list, 1);
    assert_string_equal(discrete->pci_address, "fffe:a0:02.1");
    assert_non_null(strstr(discrete->note, "own hardware"));
    assert_int_equal(discrete->memory_total, 1 << 30);
    assert_false(discrete->features & GPUHAL_FEATURE_MAPPABLE);
    assert_int_equal(integrated->kind, GPUHAL_DEVICE_INTEGRATED);
    assert_true(integrated->features & GPUHAL_FEATURE_MAPPABLE);
    assert_memory_not_equal(discrete->uuid, integrated->uuid, sizeof discrete->uuid);
    gpuhal_device_list_release(list);
}

static uint64_t free_on_the_discrete_gpu(void) {
    start_backend();
    gpuhal_device_list *list;
    assert_ok(gpuhal_device_list_create(rig.context, "level_zero", 0, &list));
    uint64_t bytes = gpuhal_device_list_at(list, 0)->memory_available;
    gpuhal_device_list_release(list);
    close_rig(NULL);
    return bytes;
}

static void free_memory_comes_from_sysman(void **state) {
    (void)state;
    assert_int_equal(free_on_the_discrete_gpu(), 700 << 20);
    fake.is_tile = true;
    assert_int_equal(free_on_the_discrete_gpu(), 300 << 20);
    fake.lacks_sysman = true;
    assert_int_equal(free_on_the_discrete_gpu(), GPUHAL_UNKNOWN);
}

static void a_wrong_answer_passes_the_choice_on(void **state) {
    (void)state;
    setenv("GPUHAL_CACHE_DIR", "", 1); /* which remembers a pass */
    start_backend();
    fake.skips_kernels = true;
    assert_fails(gpuhal_device_open(rig.context, "level_zero:0", &rig.device),
                 GPUHAL_ERROR_UNAVAILABLE, "Q8_0 product");
    assert_ok(gpuhal_device_open(rig.context, NULL, &rig.device));
    assert_string_not_equal(gpuhal_device_get_info(rig.device)->backend, "level_zero");
}

static void modules_come_from_the_cache_the_second_time(void **state) {
    const test_path folder = fresh_folder();
    setenv("GPUHAL_CACHE_DIR", folder.text, 1);
    open_rig();
    close_rig(state);
    glob_t passes;
    assert_int_equal(glob(scratch_path("*/passed-*").text, 0, NULL, &passes), 0);
    assert_int_equal(remove(passes.gl_pathv[0]), 0); /* so that the kernels are needed again */
    globfree(&passes);
    setenv("GPUHAL_CACHE_DIR", folder.text, 1);
    open_rig();
    assert_int_equal(fake.compilations, 0);
    close_rig(state);
    setenv("GPUHAL_CACHE_DIR", "", 1);
    open_rig();
    assert_int_equal(fake.compilations, 2); /* the portable kernels, and the tuned */
}

static void signals_are_reused(void **state) {
    (void)state;
    open_rig();
    for (int i = 0; i < 1000; i++) {
        assert_ok(gpuhal_queue_record(rig.queue, rig.events[0]));
        assert_ok(gpuhal_queue_wait(rig.queue, rig.events[0]));
        assert_ok(gpuhal_queue_finish(rig.queue));
    }
    assert_int_equal(fake.pools, 1);
}

static void time_is_right_across_the_counters_wrap(void **state) {
    (void)state;
    open_rig();
    fake.tick_step = FAKE_TICKS_A_SECOND / 4;
    fake.tick = (UINT64_C(1) << FAKE_TIMER_BITS) - fake.tick_step - 5;
    assert_ok(gpuhal_queue_record(rig.queue, rig.events[0]));
    assert_ok(gpuhal_queue_record(rig.queue, rig.events[1]));
    double seconds;
    assert_ok(gpuhal_event_elapsed(rig.events[0], rig.events[1], &seconds));
    assert_float_equal((float)seconds, 0.25f, 1e-6f);
    assert_ok(gpuhal_event_elapsed(rig.events[1], rig.events[0], &seconds));
    assert_float_equal((float)seconds, -0.25f, 1e-6f);
}

static void a_queue_finishes_with_no_memory_left(void **state) {
    (void)state;
    enum { MORE_THAN_A_POOL = 100 };
    open_rig();
    fake.is_full = true;
    gpuhal_buffer *buffer;
    assert_fails(
        gpuhal_buffer_create(rig.device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 64), &buffer),
        GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, "64 bytes");
    gpuhal_event *events[MORE_THAN_A_POOL];
    gpuhal_status status = GPUHAL_OK;
    for (int i = 0; i < MORE_THAN_A_POOL; i++) {
        assert_ok(gpuhal_event_create(rig.device, NULL, &events[i]));
        status = gpuhal_queue_record(rig.queue, events[i]);
    }
    assert_int_equal(status, GPUHAL_ERROR_OUT_OF_HOST_MEMORY);
    assert_ok(gpuhal_queue_finish(rig.queue));
    assert_ok(gpuhal_queue_finish(rig.queue));
    for (int i = 0; i < MORE_THAN_A_POOL; i++)
        gpuhal_event_release(events[i]);
}

static void a_lost_device_stays_lost(void **state) {
    (void)state;
    open_rig();
    fake.is_lost = true;
    assert_fails(gpuhal_queue_finish(rig.queue), GPUHAL_ERROR_DEVICE_LOST, "DEVICE_LOST");
    fake.is_lost = false;
    assert_fails(gpuhal_queue_record(rig.queue, rig.events[0]), GPUHAL_ERROR_DEVICE_LOST, "lost");
}

#define CREATE(bytes, size, name, ...)                                                      \
    gpuhal_kernel_create(rig.device,                                                        \
                         GPUHAL_DESC(gpuhal_kernel_desc, .language = GPUHAL_LANGUAGE_SPIRV, \
                                     .code = (bytes), .code_size = (size), .entry = (name), \
                                     __VA_ARGS__),                                          \
                         &kernel)

static void bad_code_and_handles_are_explained(void **state) {
    (void)state;
    enum { SHADER = 1, KERNEL = 6 };
    open_rig();
    gpuhal_kernel *kernel;
    uint32_t words[] = {0x07230203, 0x10000, 0, 1, 0, 2 << 16 | 17, SHADER};
    assert_invalid(CREATE("kernel void k(void) {}  ", 24, "k"), "not SPIR-V");
    assert_invalid(CREATE(words, sizeof words - 4, "k"), "damaged at word 5");
    assert_fails(CREATE(words, sizeof words, "k"), GPUHAL_ERROR_UNSUPPORTED, "not a shader");
    words[6] = KERNEL;
    assert_fails(CREATE(words, sizeof words, "k"), GPUHAL_ERROR_COMPILE, "cannot build this");

    const gpuhal_portable_desc *built = &ghal_level_zero_matvec_quantise_input_kernel;
    const gpuhal_portable_code *code = built->codes;
    while (code->dialect != GPUHAL_DIALECT_LEVEL_ZERO)
        code++;
    const uint32_t flags = GPUHAL_KERNEL_STATIC_CODE;
    assert_fails(CREATE(code->code, code->code_size, "absent", .flags = flags),
                 GPUHAL_ERROR_NOT_FOUND, "absent");
    assert_invalid(CREATE(code->code, code->code_size, built->entry, .flags = flags),
                   "do not fit 0 bindings");
    assert_invalid(
        CREATE(code->code, code->code_size, built->entry, .flags = flags, .binding_count = 5),
        "requires 128");

    gpuhal_buffer *buffer;
    assert_invalid(gpuhal_buffer_create(rig.device,
                                        GPUHAL_DESC(gpuhal_buffer_desc, .size = 4, .native = 4096),
                                        &buffer),
                   "not within an allocation");
}

#define TEST(name) cmocka_unit_test_teardown(name, close_rig)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(devices_are_described),
        TEST(free_memory_comes_from_sysman),
        TEST(a_wrong_answer_passes_the_choice_on),
        TEST(modules_come_from_the_cache_the_second_time),
        TEST(signals_are_reused),
        TEST(time_is_right_across_the_counters_wrap),
        TEST(a_queue_finishes_with_no_memory_left),
        TEST(a_lost_device_stays_lost),
        TEST(bad_code_and_handles_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
