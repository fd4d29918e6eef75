/* Results are the same whatever floating-point mode the caller is in, and it stays in that mode. */
#include "host/child.h"
#include "support/random.h"
#include "support/sample_model.h"

#include <fenv.h>
#include <string.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { HEAD = 128, TOKENS = 16, COUNT = HEAD * TOKENS, CODED = 3 << 16 };

static uint64_t control_register(void) {
#if defined(__x86_64__)
    return _mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
#else
    return (uint64_t)fegetexcept();
#endif
}

static void round_upward(void) {
    fesetround(FE_UPWARD);
}

static void round_toward_zero(void) {
    fesetround(FE_TOWARDZERO);
}

static void flush_subnormals(void) {
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040); /* results, and operands */
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
}

static void trap_everything(void) {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
}

static void (*const modes[])(void) = {round_upward, round_toward_zero, flush_subnormals,
                                      trap_everything};

static float values[CODED];
static sample_model *sample;

/* `job` itself does no arithmetic. */
static void expect_same_in_each_mode(void (*job)(const char *id, void *result), const char *id) {
    static float expected[CODED];
    static float found[CODED];
    job(id, expected);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        memset(found, 0, sizeof found);
        modes[i]();
        uint64_t control = control_register();
        int rounding = fegetround();
        job(id, found);
        EXPECT(control_register() == control && fegetround() == rounding);
        fesetenv(FE_DFL_ENV);
        EXPECT(memcmp((void *)found, (void *)expected, sizeof found) == 0);
    }
}

static gpuhal_view make_view(gpuhal_queue *queue, gpuhal_type type, const void *data,
                             uint64_t count) {
    gpuhal_buffer *buffer;
    EXPECT_OK(gpuhal_buffer_create(gpuhal_queue_device(queue),
                                   GPUHAL_DESC(gpuhal_buffer_desc, .size = 4 * count), &buffer));
    EXPECT_OK(gpuhal_queue_write(queue, buffer, 0, data, 4 * count));
    return gpuhal_view_1d(buffer, 0, type, count);
}

static void rotate(const char *id, void *result) {
    int32_t late[TOKENS];
    for (int i = 0; i < TOKENS; i++)
        late[i] = 8000 * i + 1;
    gpuhal_device *device = child_open(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 3), id);
    gpuhal_queue *queue;
    EXPECT_OK(gpuhal_queue_create(device, NULL, &queue));
    gpuhal_view positions = make_view(queue, GPUHAL_TYPE_I32, late, TOKENS);
    gpuhal_buffer *buffer = make_view(queue, GPUHAL_TYPE_F32, values, COUNT).buffer;
    gpuhal_view heads = gpuhal_view_3d(buffer, 0, GPUHAL_TYPE_F32, HEAD, 1, TOKENS);
    EXPECT_OK(gpuhal_op_rope(queue, GPUHAL_DESC(gpuhal_rope_desc, .input = heads, .output = heads,
                                                .positions = positions)));
    EXPECT_OK(gpuhal_queue_read(queue, result, buffer, 0, sizeof(float) * COUNT));
    EXPECT_OK(gpuhal_queue_finish(queue));
    gpuhal_buffer_release(positions.buffer);
    gpuhal_buffer_release(buffer);
    gpuhal_queue_release(queue);
    gpuhal_device_release(device);
}

static void ops_ignore_the_mode(const char *id) {
    expect_same_in_each_mode(rotate, id);
}

/* With an id, on that device's context's pool. */
static void quantise_and_expand(const char *id, void *result) {
    static const gpuhal_type types[] = {GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_Q4_0, GPUHAL_TYPE_I2_S};
    static uint8_t blocks[2 * CODED];
    gpuhal_device *device =
        id ? child_open(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 3), id) : NULL;
    gpuhal_context *context = gpuhal_device_context(device);
    uint8_t *to = result;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++, to += CODED + CODED / 8)
        EXPECT_OK(gpuhal_quantize(context, GPUHAL_DESC(gpuhal_quantize_desc, .type = types[i],
                                                       .count = CODED, .input = values,
                                                       .output = to, .output_size = 2 * CODED)));
    memcpy(blocks, result, CODED + CODED / 8);
    EXPECT_OK(gpuhal_dequantize(
        context, GPUHAL_DESC(gpuhal_dequantize_desc, .type = GPUHAL_TYPE_Q8_0, .scale = 1e-39f,
                             .count = COUNT, .input = blocks, .output = to)));
    gpuhal_device_release(device);
}

static void the_codec_ignores_the_mode(const char *id) {
    expect_same_in_each_mode(quantise_and_expand, id);
}

static void load_expanded(const char *id, void *result) {
    gpuhal_device *device = child_open(NULL, id);
    gpuhal_model *model;
    gpuhal_weight *weight;
    EXPECT_OK(gpuhal_model_load(device,
                                SAMPLE_LOAD(sample, .expansion = GPUHAL_EXPAND_F16,
                                            .chunk_size = SMALL_CHUNK, .thread_count = 2),
                                &model));
    EXPECT_OK(gpuhal_model_weight_at(model, 0, &weight));
    EXPECT_OK(gpuhal_weight_read(weight, result, 0, gpuhal_weight_get_info(weight)->size));
    gpuhal_model_release(model);
    gpuhal_device_release(device);
}

static void a_load_ignores_the_mode(const char *id) {
    expect_same_in_each_mode(load_expanded, id);
}

static int set_up(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < CODED; i++)
        values[i] = random_normal(&seed) * (i < HEAD ? 1e-39f : 1);
    sample = sample_create();
    sample_add(sample, GPUHAL_TYPE_Q4_K, 512, 256);
    sample_save(sample, (gguf_writer){0});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    sample_free(sample);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DEVICE(ops_ignore_the_mode, "cpu"),
        ON_DEVICE(ops_ignore_the_mode, "mock"),
        ON_DRIVERS(ops_ignore_the_mode),
        CHILD_TEST(the_codec_ignores_the_mode, "alone", NULL),
        ON_DEVICE(the_codec_ignores_the_mode, "cpu"),
        ON_DEVICE(a_load_ignores_the_mode, "cpu"),
        ON_DEVICE(a_load_ignores_the_mode, "mock"),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
