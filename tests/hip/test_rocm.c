/* What can be checked of the real ROCm with no GPU, and the code objects that the build made. */
#include "support/check.h"

#include "backends/hip/code_object.h"
#include "backends/hip/objects.h"
#include "core/portable.h"
#include "ops/dialect.h"
#include "platform/library.h"

#include <elf.h>
#include <hip/hip_version.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

extern const ghal_dialect ghal_hip_dialect;

static void with_no_gpu_the_runtime_has_no_device(void **state) {
    (void)state;
    if (access("/dev/kfd", F_OK) == 0)
        skip_because("this machine has AMD's GPU driver");
    /* The application's release has to win over a newer one, which CTest puts on the path. */
    char name[32];
    void *runtime;
    snprintf(name, sizeof name, "libamdhip64.so.%d", HIP_VERSION_MAJOR);
    assert_ok(ghal_library_open((const char *[]){name, NULL}, &runtime));
    gpuhal_context *context;
    gpuhal_device *device;
    assert_ok(gpuhal_context_create(NULL, &context));
    assert_fails(gpuhal_device_open(context, "hip:0", &device), GPUHAL_ERROR_UNAVAILABLE,
                 "rocm is unavailable: no device");
    gpuhal_context_release(context);
    ghal_library_close(runtime);
}

static const gpuhal_portable_code *code_for(const char *architecture) {
    gpuhal_device_info info = {.dialect = GPUHAL_DIALECT_HIP};
    snprintf(info.architecture, sizeof info.architecture, "%s", architecture);
    return ghal_portable_code_for(ghal_hip_dialect.portable[0].portable, &info);
}

static void assert_holds(const void *code, size_t size, const char *format, const char *name) {
    char text[64];
    snprintf(text, sizeof text, format, name);
    if (!memmem(code, size, text, strlen(text)))
        fail_msg("the code object lacks %s", text);
}

/* Its notes name its target, and each kernel's descriptor. */
static void assert_has_every_kernel(const void *code, size_t size, const char *architecture) {
    assert_int_equal(((const Elf64_Ehdr *)code)->e_machine, EM_AMDGPU);
    assert_holds(code, size, "amdgcn-amd-amdhsa--%s", architecture);
    for (int i = 0; i < GHAL_PORTABLE_COUNT; i++)
        assert_holds(code, size, "%s.kd", ghal_hip_dialect.portable[i].name);
}

static void each_target_has_every_kernel(void **state) {
    (void)state;
    char targets[] = BUILT_TARGETS, *rest;
    if (!*targets)
        skip_because("this build has no HIP code objects");
    for (char *target = strtok_r(targets, " ", &rest); target;
         target = strtok_r(NULL, " ", &rest)) {
        const gpuhal_portable_code *code = code_for(target);
        assert_int_equal(code->language, GPUHAL_LANGUAGE_HSACO);
        assert_has_every_kernel(code->code, code->code_size, target);
    }
}

static gpuhal_status compile(const void *code, size_t code_size, const char *target, void **image,
                             size_t *size) {
    const hip_device device = {.driver = &(hip_driver){.version = HIP_VERSION}};
    gpuhal_kernel_desc desc = {
        .code = code, .code_size = code_size, .entry = "ops", .include_directory = "../kernels"};
    gpuhal_status status = ghal_hip_compile(&device, &desc, target, image, size);
    if (status == GPUHAL_ERROR_UNAVAILABLE)
        skip_because("%s", gpuhal_last_error());
    return status;
}

static void hiprtc_compiles_the_ops_for_another_target(void **state) {
    (void)state;
    const gpuhal_portable_code *code = code_for("none");
    assert_int_equal(code->language, GPUHAL_LANGUAGE_HIP);
    void *image;
    size_t size;
    assert_ok(compile(code->code, code->code_size, "gfx906:sramecc+:xnack-", &image, &size));
    assert_has_every_kernel(image, size, "gfx906");
    gpuhal_host_free(NULL, image);

    const char wrong[] = "__global__ void ops() { undeclared_name(); }";
    assert_fails(compile(wrong, strlen(wrong), "gfx906", &image, &size), GPUHAL_ERROR_COMPILE,
                 "undeclared_name");
}

static void hiprtc_compiles_a_callers_use_of_the_decoders(void **state) {
    (void)state;
    const char code[] = "#include \"dialects/cuda_lanes.h\"\n"
                        "#include \"formats/decoders.h\"\n"
                        "extern \"C\" __global__ void ops(const char *blocks, float *out) {\n"
                        "    DECODE8(q4_k, blocks, 0, threadIdx.x * 8, out);\n"
                        "    DECODE8(iq4_nl, blocks, 0, 0, out + 8);\n"
                        "}\n";
    void *image;
    size_t size;
    assert_ok(compile(code, strlen(code), "gfx1030", &image, &size));
    assert_holds(image, size, "%s.kd", "ops");
    assert_ok(ghal_hip_check_code_object(image, size));
    gpuhal_host_free(NULL, image);
}

static void assert_needs_every_byte(const void *code, size_t size) {
    assert_ok(ghal_hip_check_code_object(code, size));
    while (size--)
        assert_fails(ghal_hip_check_code_object(code, size), GPUHAL_ERROR_COMPILE, "the code");
}

static void a_bundle_must_be_whole(void **state) {
    (void)state;
    struct {
        char magic[24];
        uint64_t count, offset, size, name_size;
        char name[8], code[16];
    } bundle = {"_", 1, 64, 16, 8};
    memcpy(bundle.magic, "__CLANG_OFFLOAD_BUNDLE__", sizeof bundle.magic);
    assert_needs_every_byte(&bundle, sizeof bundle);
    uint64_t *fields[] = {&bundle.count, &bundle.offset, &bundle.size, &bundle.name_size};
    for (int i = 0; i < 4; i++) {
        *fields[i] = ~*fields[i];
        assert_fails(ghal_hip_check_code_object(&bundle, sizeof bundle), GPUHAL_ERROR_COMPILE,
                     "truncated");
        *fields[i] = ~*fields[i];
    }
    assert_needs_every_byte((uint8_t[40]){'C', 'C', 'O', 'B', 2, 0, 1, 0, 40, 0, 0, 0, 99}, 40);
    assert_needs_every_byte((uint8_t[40]){'C', 'C', 'O', 'B', 3, 0, 1, 0, 40}, 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_gpu_the_runtime_has_no_device),
        cmocka_unit_test(each_target_has_every_kernel),
        cmocka_unit_test(hiprtc_compiles_the_ops_for_another_target),
        cmocka_unit_test(hiprtc_compiles_a_callers_use_of_the_decoders),
        cmocka_unit_test(a_bundle_must_be_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
