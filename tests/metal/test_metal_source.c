/* Callers' Metal source, and the rules that the fake's compiler holds all source to. */
#include "metal/fake.h"
#include "support/check.h"
#include "support/weights.h"

static gpuhal_context *context;
static gpuhal_device *device;
static gpuhal_queue *queue;

static int open_device(void **state) {
    (void)state;
    return gpuhal_context_create(NULL, &context) ||
           gpuhal_device_open(context, "metal:0", &device) ||
           gpuhal_queue_create(device, NULL, &queue);
}

static int close_device(void **state) {
    (void)state;
    gpuhal_queue_release(queue);
    gpuhal_device_release(device);
    gpuhal_context_release(context);
    return 0;
}

#define CREATE(kernel, ...)                                                                      \
    gpuhal_kernel_create(                                                                        \
        device, GPUHAL_DESC(gpuhal_kernel_desc, .language = GPUHAL_LANGUAGE_METAL, __VA_ARGS__), \
        kernel)

static void a_kernel_can_include_the_decoders(void **state) {
    (void)state;
    enum { COUNT = 256 };
    static const char source[] =
        "#include \"dialects/metal_lanes.h\"\n"
        "  #  include <formats/decoders.h>\n"
        "kernel void expand(const device uchar *block, device float *out,\n"
        "                   uint i [[thread_position_in_grid]]) {\n"
        "    DECODE8(q6_k, block, 0u, i * 8u, out + i * 8u);\n"
        "}";
    test_weights weights = weights_make(GPUHAL_TYPE_Q6_K, COUNT, 1, 1);
    float found[COUNT];
    gpuhal_kernel *kernel;
    gpuhal_buffer *buffer;
    assert_ok(CREATE(&kernel, .code = source, .entry = "expand", .binding_count = 2,
                     .local_size = {COUNT / 8}, .include_directory = "../kernels"));
    assert_ok(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 4096), &buffer));
    assert_ok(gpuhal_queue_write(queue, buffer, 0, weights.data, weights.size));
    gpuhal_binding bindings[] = {{buffer, 0, weights.size}, {buffer, 1024, sizeof found}};
    assert_ok(gpuhal_queue_dispatch(queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel,
                                                       .global_size = {COUNT / 8},
                                                       .binding_count = 2, .bindings = bindings)));
    assert_ok(gpuhal_queue_read(queue, found, buffer, 1024, sizeof found));
    assert_ok(gpuhal_queue_finish(queue));
    assert_memory_equal(found, weights.values, sizeof found);
    gpuhal_buffer_release(buffer);
    gpuhal_kernel_release(kernel);
    weights_free(&weights);
}

static void messages_name_the_callers_own_lines(void **state) {
    (void)state;
    gpuhal_kernel *kernel;
    assert_fails(CREATE(&kernel, .entry = "k", .include_directory = "../kernels",
                        .code = "#include \"dialects/metal_lanes.h\"\n\nkernel void k() { oops; }",
                        .constant_count = 1, .constants = &(gpuhal_constant){"ONE", 1}),
                 GPUHAL_ERROR_COMPILE, "code:3:");
    assert_fails(CREATE(&kernel, .entry = "k", .code = "#include \"absent.h\"\n"),
                 GPUHAL_ERROR_COMPILE, "absent.h");
    assert_fails(
        CREATE(&kernel, .entry = "k", .include_directory = "..", .code = "#include \"kernels\"\n"),
        GPUHAL_ERROR_BAD_FILE, "a directory");
}

static void a_kernel_has_limits_of_its_own(void **state) {
    (void)state;
    static const char source[] = "kernel void k() { threadgroup float declared[100]; }";
    gpuhal_kernel *kernel;
    assert_fails(CREATE(&kernel, .code = source, .entry = "other"), GPUHAL_ERROR_NOT_FOUND,
                 "other");
    assert_fails(CREATE(&kernel, .code = source, .entry = "k", .local_size = {32, 32}),
                 GPUHAL_ERROR_LIMIT, "at most 512");
    assert_ok(CREATE(&kernel, .code = source, .entry = "k"));
    gpuhal_dispatch_desc dispatch = {.struct_size = sizeof dispatch,
                                     .kernel = kernel,
                                     .global_size = {1},
                                     .shared_size = FAKE_SHARED_SIZE - 400};
    assert_ok(gpuhal_queue_dispatch(queue, &dispatch));
    dispatch.shared_size++;
    assert_fails(gpuhal_queue_dispatch(queue, &dispatch), GPUHAL_ERROR_LIMIT, "400 bytes");
    gpuhal_kernel_release(kernel);
}

/* Each of these is good C++. */
static void the_fake_refuses_what_metal_would(void **state) {
    (void)state;
#ifndef CHECKS_METAL_RULES
    skip_because("the checks need clang");
#endif
    static const char *const cases[][2] = {
        {"void f(float *values) {}", "has no address space"},
        {"void f(float &value) {}", "has no address space"},
        {"float f(device int *bits) { return *(float *)bits; }", "has no address space"},
        {"void f(device int *a, threadgroup int *b) { a = b; }", "address space"},
        {"void f(constant int *fixed) { *fixed = 1; }", "not assignable"},
        {"int counter = 0;", "is not constant"},
        {"void f() { threadgroup float slots[4]; }", "non-kernel function"},
        {"double twice(float x) { return x; }", "no double"},
        {"long long wide();", "reserves 'long long'"},
        {"void f(int vertex) {}", "reserves 'vertex'"},
    };
    gpuhal_kernel *kernel;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(CREATE(&kernel, .code = cases[i][0], .entry = "f"), GPUHAL_ERROR_COMPILE,
                     cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_can_include_the_decoders),
        cmocka_unit_test(messages_name_the_callers_own_lines),
        cmocka_unit_test(a_kernel_has_limits_of_its_own),
        cmocka_unit_test(the_fake_refuses_what_metal_would),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
