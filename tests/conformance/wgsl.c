/* What is particular to kernels in WGSL. */
#include "conformance/wgsl_text.h"
#include "conformance/work.h"

#include <string.h>

static gpuhal_kernel_desc wgsl_desc(const fixture *f, const char *code, uint32_t binding_count) {
    if (f->info->dialect != GPUHAL_DIALECT_WEBGPU)
        skip_because("only WebGPU takes WGSL");
    return *GPUHAL_DESC(gpuhal_kernel_desc, .language = GPUHAL_LANGUAGE_WGSL, .code = code,
                        .entry = "run", .binding_count = binding_count, .local_size = {1});
}

static gpuhal_status refusal(fixture *f, gpuhal_kernel_desc desc) {
    gpuhal_kernel *kernel;
    gpuhal_status status = gpuhal_kernel_create(f->device, &desc, &kernel);
    assert_null(kernel);
    return status;
}

static void bad_code_gets_the_compilers_message(fixture *f) {
    const gpuhal_status compile = GPUHAL_ERROR_COMPILE;
    assert_fails(refusal(f, wgsl_desc(f, "\n\nfn run() { wobble(); }", 0)), compile, "wobble");
    assert_non_null(strstr(gpuhal_last_error(), ":3:"));
    assert_fails(refusal(f, wgsl_desc(f, "/* /* */", 0)), GPUHAL_ERROR_NOT_FOUND, "entry");
    assert_fails(refusal(f, wgsl_desc(f, ENTRY(other) "{}", 0)), GPUHAL_ERROR_NOT_FOUND, "'run'");
    assert_fails(refusal(f, wgsl_desc(f, WORDS ENTRY(run) "{ words[0] = 1; }", 0)), compile,
                 "not available");
    assert_fails(refusal(f, wgsl_desc(f, "@compute @workgroup_size(99999) fn run() {}", 0)),
                 compile, "out of range");
    assert_invalid(refusal(f, wgsl_desc(f, "// \xc3\x28\n" ENTRY(run) "{}", 0)), "UTF-8");
    assert_invalid(refusal(f, wgsl_desc(f, "// \xed\xa0\x80\n" ENTRY(run) "{}", 0)), "UTF-8");
    gpuhal_kernel_desc spirv = wgsl_desc(f, "\x03\x02\x23\x07", 0);
    spirv.language = GPUHAL_LANGUAGE_SPIRV;
    spirv.code_size = 4;
    assert_fails(refusal(f, spirv), GPUHAL_ERROR_UNSUPPORTED, "WGSL");
}

static gpuhal_status run_on(gpuhal_queue *queue, gpuhal_kernel *kernel, guarded target,
                            guarded source, uint32_t shared_size) {
    gpuhal_binding bindings[] = {guarded_binding(target, GPUHAL_ACCESS_READ_WRITE),
                                 guarded_binding(source, GPUHAL_ACCESS_READ_WRITE)};
    return gpuhal_queue_dispatch(queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel,
                                                    .global_size = {1}, .shared_size = shared_size,
                                                    .binding_count = 2, .bindings = bindings));
}

/* Each of these would be a panic if it were submitted. */
static void a_bad_dispatch_costs_no_other_work(fixture *f) {
    gpuhal_kernel_desc desc =
        wgsl_desc(f,
                  "/* @binding(0) var<storage> /* é */ */ // @binding(0) var<storage> 𝄞\n" WORDS
                  "@group(0) @binding( 0x1u ) var < storage > from_here: vec4u;\n" ENTRY(
                      run) "{ words[0] += from_here.w + 1; }",
                  2);
    gpuhal_kernel *kernel = fixture_kernel(f, &desc);
    guarded target = zeroed_words(f, 1);
    guarded source = zeroed_words(f, 4);
    guarded small = zeroed_words(f, 1);
    guarded same = {target.buffer, 0, 16};
    assert_ok(run_on(f->queue, kernel, target, source, 0));
    assert_invalid(run_on(f->queue, kernel, target, small, 0), "expects 16");
    assert_invalid(run_on(f->queue, kernel, target, same, 0), "conflicting usages");
    assert_fails(run_on(f->queue, kernel, target, source, 4), GPUHAL_ERROR_UNSUPPORTED,
                 "var<workgroup>");
    gpuhal_command_list *list = fixture_list(f);
    assert_ok(run_on(gpuhal_command_list_recorder(list), kernel, target, small, 0));
    assert_ok(gpuhal_command_list_seal(list));
    assert_invalid(gpuhal_queue_submit(f->queue, list), "expects 16");
    assert_ok(run_on(f->queue, kernel, target, source, 0));
    assert_words(f, target, 2);
}

SUITE(wgsl, TEST(bad_code_gets_the_compilers_message), TEST(a_bad_dispatch_costs_no_other_work))
