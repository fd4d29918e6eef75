/* The caller's own kernels, as host functions and as CUDA C. */
#include "conformance/work.h"

#include "conformance/kernel_code.h"
#include "conformance/stall.h"

#include <string.h>

static const char cuda_source[] =
    "struct extent { unsigned x, y, z; };\n"
    "extern \"C\" __global__ void locate(unsigned *out, extent size) {\n"
    "    unsigned x = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;\n"
    "    unsigned z = blockIdx.z * blockDim.z + threadIdx.z;\n"
    "    if (x < size.x && y < size.y && z < size.z)\n"
    "        out[(z * size.y + y) * size.x + x] += x + 100 * y + 10000 * z;\n"
    "}\n"
    "struct factors { long long of[16]; };\n"
    "extern \"C\" __global__ void mix(long long *out, const int *a, const int *b, factors s) {\n"
    "    unsigned i = threadIdx.x;\n"
    "    out[i] = a[i] * s.of[i] + b[i] * (long long)WEIGHT + BIAS;\n"
    "}\n"
    "extern \"C\" __global__ void reverse(unsigned *words, unsigned far) {\n"
    "    extern __shared__ unsigned shared[];\n"
    "    unsigned *own = words + blockIdx.x * blockDim.x;\n"
    "    shared[far - threadIdx.x] = own[threadIdx.x];\n"
    "    __syncthreads();\n"
    "    own[threadIdx.x] = shared[far - (blockDim.x - 1) + threadIdx.x];\n"
    "}\n";

static const gpuhal_constant constants[] = {{"WEIGHT", -3}, {"BIAS", INT64_C(1) << 40}};

static void locate(const gpuhal_host_call *call) {
    uint32_t *out = call->bindings[0];
    const uint32_t *size = call->global_size;
    for (uint32_t z = call->begin[2]; z < call->end[2]; z++)
        for (uint32_t y = call->begin[1]; y < call->end[1]; y++)
            for (uint32_t x = call->begin[0]; x < call->end[0]; x++)
                out[(z * size[1] + y) * size[0] + x] += x + 100 * y + 10000 * z;
}

static void mix(const gpuhal_host_call *call) {
    int64_t *out = call->bindings[0];
    const int32_t *a = call->bindings[1];
    const int32_t *b = call->bindings[2];
    const int64_t *factors = call->scalars;
    for (uint32_t i = call->begin[0]; i < call->end[0]; i++)
        out[i] = a[i] * factors[i] + b[i] * call->constants[0] + call->constants[1];
}

/* Reverses each workgroup's words through the far end of its shared memory. */
static void reverse(const gpuhal_host_call *call) {
    uint32_t *own = (uint32_t *)call->bindings[0] + call->begin[0];
    uint32_t *far = (uint32_t *)call->shared + *(const uint32_t *)call->scalars;
    uint32_t count = call->end[0] - call->begin[0];
    for (uint32_t i = 0; i < count; i++)
        *(far - i) = own[i];
    memcpy(own, far - (count - 1), count * sizeof *own);
}

static gpuhal_status create_from_source(fixture *f, gpuhal_kernel_desc *desc,
                                        gpuhal_kernel **kernel) {
    desc->language = GPUHAL_LANGUAGE_CUDA_C;
    gpuhal_status status = gpuhal_kernel_create(f->device, desc, kernel);
    if (status == GPUHAL_ERROR_UNAVAILABLE)
        skip_because("%s", gpuhal_last_error());
    return status;
}

static gpuhal_kernel *make(fixture *f, gpuhal_kernel_desc *desc) {
    desc->constants = constants;
    desc->constant_count = 2;
    if (f->info->dialect != GPUHAL_DIALECT_CUDA && f->info->dialect != GPUHAL_DIALECT_HIP) {
        take_code(f, desc);
        return fixture_kernel(f, desc);
    }
    gpuhal_kernel *kernel;
    desc->code = cuda_source;
    assert_ok(create_from_source(f, desc, &kernel));
    assert_int_not_equal(gpuhal_kernel_native(kernel), 0);
    return fixture_own_kernel(f, kernel);
}

#define MAKE(name, ...) \
    make(f, GPUHAL_DESC(gpuhal_kernel_desc, .entry = #name, .function = (name), __VA_ARGS__))

#define DISPATCH(...) \
    gpuhal_queue_dispatch(f->queue, GPUHAL_DESC(gpuhal_dispatch_desc, __VA_ARGS__))

static void runs_any_number_of_threads(fixture *f) {
    static const uint32_t counts[] = {1, 63, 64, 65, 1000, 100003};
    gpuhal_kernel *kernel = append_kernel(f);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        guarded words = zeroed_words(f, counts[i]);
        assert_ok(append_digit(f->queue, kernel, words, 4));
        assert_ok(append_digit(f->queue, kernel, (guarded){words.buffer, words.offset, 0}, 9));
        assert_ok(append_digit(f->queue, kernel, words, 2));
        assert_words(f, words, 42);
    }
}

static void covers_three_axes_once(fixture *f) {
    const uint32_t size[3] = {21, 10, 7};
    gpuhal_kernel *kernel =
        MAKE(locate, .binding_count = 1, .scalar_size = sizeof size, .local_size = {8, 4, 2});
    guarded out = zeroed_words(f, 21 * 10 * 7);
    gpuhal_binding binding = guarded_binding(out, GPUHAL_ACCESS_READ_WRITE);
    assert_ok(DISPATCH(.kernel = kernel, .global_size = {21, 10, 7}, .binding_count = 1,
                       .bindings = &binding, .scalar_size = sizeof size, .scalars = size));
    const uint32_t *found = guarded_download(f, out);
    for (uint32_t i = 0; i < 21 * 10 * 7; i++)
        assert_int_equal(found[i], i % 21 + 100 * (i / 21 % 10) + 10000 * (i / 210));
}

static void takes_bindings_scalars_and_constants(fixture *f) {
    enum { COUNT = GPUHAL_MAX_SCALAR_SIZE / sizeof(int64_t) };
    gpuhal_kernel *kernel =
        MAKE(mix, .binding_count = 3, .scalar_size = GPUHAL_MAX_SCALAR_SIZE, .local_size = {COUNT});
    const int32_t *inputs = fixture_random_bytes(f, 512);
    guarded in = guarded_create(f, 512, inputs);
    guarded out = guarded_create(f, COUNT * sizeof(int64_t), NULL);
    gpuhal_binding bindings[] = {guarded_binding(out, GPUHAL_ACCESS_WRITE),
                                 {in.buffer, in.offset + 256, 0, GPUHAL_ACCESS_READ},
                                 guarded_binding(in, GPUHAL_ACCESS_READ)};
    int64_t factors[COUNT];
    for (int i = 0; i < COUNT; i++)
        factors[i] = i + 1;

    stall *held = stall_begin(f, f->queue);
    assert_ok(DISPATCH(.kernel = kernel, .global_size = {COUNT}, .binding_count = 3,
                       .bindings = bindings, .scalar_size = sizeof factors, .scalars = factors));
    memset(factors, 0, sizeof factors); /* both were copied during the call */
    memset(bindings, 0, sizeof bindings);
    stall_end(held);
    const int64_t *found = guarded_download(f, out);
    for (int64_t i = 0; i < COUNT; i++)
        assert_int_equal(found[i],
                         inputs[64 + i] * (i + 1) - 3 * (int64_t)inputs[i] + (INT64_C(1) << 40));
}

static void gives_each_workgroup_its_own_shared_memory(fixture *f) {
    enum { GROUP = 128, COUNT = 200 * GROUP };
    if (f->info->dialect == GPUHAL_DIALECT_VULKAN)
        skip_because("SPIR-V declares all its workgroup memory");
    if (f->info->dialect == GPUHAL_DIALECT_WEBGPU)
        skip_because("WGSL declares all its workgroup memory");
    gpuhal_kernel *kernel =
        MAKE(reverse, .binding_count = 1, .scalar_size = sizeof(uint32_t), .local_size = {GROUP});
    const uint32_t *before = fixture_random_bytes(f, COUNT * sizeof *before);
    guarded words = guarded_create(f, COUNT * sizeof *before, before);
    gpuhal_binding binding = guarded_binding(words, GPUHAL_ACCESS_READ_WRITE);
    const uint32_t sizes[] = {GROUP * 4, 10000, (uint32_t)f->info->max_shared_size};
    stall *held = stall_begin(f, f->queue);
    for (int i = 0; i < 3; i++) {
        uint32_t far = sizes[i] / 4 - 1;
        assert_ok(DISPATCH(.kernel = kernel, .global_size = {COUNT}, .shared_size = sizes[i],
                           .binding_count = 1, .bindings = &binding, .scalar_size = sizeof far,
                           .scalars = &far));
    }
    stall_end(held);
    const uint32_t *after = guarded_download(f, words);
    for (uint32_t i = 0; i < COUNT; i++)
        assert_int_equal(after[i], before[i ^ (GROUP - 1)]);
}

static void keep_call(const gpuhal_host_call *call) {
    gpuhal_host_call *kept = call->user;
    *kept = *call;
    *(uint64_t *)call->bindings[0] = call->binding_sizes[0];
}

static void tells_a_host_function_its_sizes(fixture *f) {
    if (f->info->dialect != GPUHAL_DIALECT_HOST)
        skip_because("%s runs no host functions", f->info->id);
    gpuhal_host_call *call = fixture_allocate(f, sizeof *call);
    gpuhal_kernel *kernel = MAKE(keep_call, .user = call, .binding_count = 1, .scalar_size = 1);
    guarded out = guarded_create(f, 8, NULL);
    assert_ok(DISPATCH(.kernel = kernel, .global_size = {5}, .shared_size = 1, .binding_count = 1,
                       .bindings = &(gpuhal_binding){out.buffer, out.offset}, .scalar_size = 1,
                       .scalars = "x"));
    assert_int_equal(*(uint64_t *)guarded_download(f, out), 8 + GUARD_SIZE);
    assert_memory_equal(call->global_size, ((uint32_t[]){5, 1, 1}), sizeof call->end);
    assert_memory_equal(call->end, call->global_size, sizeof call->end);
    assert_true(call->shared && (uintptr_t)call->shared % 64 == 0);
    assert_int_equal((uintptr_t)call->scalars % 8, 0);
}

static void reports_what_the_compiler_said(fixture *f) {
    gpuhal_kernel *kernel;
    gpuhal_kernel_desc desc = append_desc(f);
    if (desc.language == GPUHAL_LANGUAGE_OPENCL_C || desc.language == GPUHAL_LANGUAGE_METAL) {
        desc.flags = 0;
        desc.code = "kernel void append(void) { wobble; }";
        assert_fails(gpuhal_kernel_create(f->device, &desc, &kernel), GPUHAL_ERROR_COMPILE,
                     "wobble");
        return;
    }
    if (desc.language == GPUHAL_LANGUAGE_WGSL)
        skip_because("the wgsl suite covers it");
    if (f->info->dialect != GPUHAL_DIALECT_CUDA && f->info->dialect != GPUHAL_DIALECT_HIP)
        skip_because("%s compiles nothing", f->info->id);
    desc.entry = "absent";
    assert_fails(gpuhal_kernel_create(f->device, &desc, &kernel), GPUHAL_ERROR_NOT_FOUND, "absent");
    if (desc.language == GPUHAL_LANGUAGE_PTX) {
        desc.code = ".version 6.3\n.target sm_75\n.address_size 64\n.entry absent() { wobble; }\n";
        assert_fails(gpuhal_kernel_create(f->device, &desc, &kernel), GPUHAL_ERROR_COMPILE,
                     "wobble");
    }
    desc.code = "extern \"C\" __global__ void absent() { undeclared_name(); }";
    assert_fails(create_from_source(f, &desc, &kernel), GPUHAL_ERROR_COMPILE, "undeclared_name");
    assert_null(kernel);
}

/* Makes the usual kernel, but for one change to its descriptor. */
#define assert_not_created(change, status, words)                                \
    do {                                                                         \
        gpuhal_kernel *made;                                                     \
        gpuhal_kernel_desc d = append_desc(f);                                   \
        (void)(change);                                                          \
        assert_fails(gpuhal_kernel_create(f->device, &d, &made), status, words); \
        assert_null(made);                                                       \
    } while (0)

static void refuses_bad_kernels(fixture *f) {
    const gpuhal_status invalid = GPUHAL_ERROR_INVALID_ARGUMENT;
    const gpuhal_status limit = GPUHAL_ERROR_LIMIT;
    assert_not_created(d.flags = 1 << 9, invalid, "unknown flags");
    assert_not_created((d.function = NULL, d.code = NULL), invalid, "needs");
    assert_not_created((d.language = GPUHAL_LANGUAGE_PTX, d.code = "x", d.entry = NULL), invalid,
                       "entry");
    assert_not_created((d.language = GPUHAL_LANGUAGE_CUBIN, d.code = "x", d.code_size = 0), invalid,
                       "code_size");
    assert_not_created(d.constant_count = 1, invalid, "constants is NULL");
    assert_not_created((d.constant_count = 1, d.constants = &(gpuhal_constant){0}), invalid,
                       "no name");
    assert_not_created(d.binding_count = f->info->max_bindings + 1, limit, "bindings");
    assert_not_created(d.scalar_size = GPUHAL_MAX_SCALAR_SIZE + 1, limit, "scalars");
    assert_not_created(d.local_size[0] = d.local_size[1] = 1 << 17, limit, "local_size");
    assert_not_created((d.language = d.function ? GPUHAL_LANGUAGE_PTX : GPUHAL_LANGUAGE_HOST,
                        d.code = "x", d.function = mix),
                       GPUHAL_ERROR_UNSUPPORTED, "language");
    gpuhal_kernel *kernel;
    assert_invalid(gpuhal_kernel_create(f->device, NULL, &kernel), "desc is NULL");
    assert_invalid(gpuhal_kernel_create(NULL, NULL, &kernel), "device is NULL");
}

/* Dispatches `good`, but for one change to it or to its binding. */
#define assert_not_dispatched(change, status, words)                          \
    do {                                                                      \
        gpuhal_binding b = guarded_binding(region, GPUHAL_ACCESS_READ_WRITE); \
        gpuhal_dispatch_desc d = *good;                                       \
        d.bindings = &b;                                                      \
        (void)(change);                                                       \
        assert_fails(gpuhal_queue_dispatch(f->queue, &d), status, words);     \
    } while (0)

static void refuses_bad_dispatches(fixture *f) {
    const gpuhal_status invalid = GPUHAL_ERROR_INVALID_ARGUMENT;
    const gpuhal_status limit = GPUHAL_ERROR_LIMIT;
    guarded region = zeroed_words(f, 4);
    append_scalars scalars = {4, 1};
    const gpuhal_dispatch_desc *good =
        GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = append_kernel(f), .global_size = {4},
                    .binding_count = 1, .scalar_size = sizeof scalars, .scalars = &scalars);
    assert_invalid(gpuhal_queue_dispatch(NULL, good), "queue is NULL");
    assert_invalid(gpuhal_queue_dispatch(f->queue, NULL), "desc is NULL");
    assert_not_dispatched(d.kernel = NULL, invalid, "kernel is NULL");
    assert_not_dispatched(d.binding_count = 0, invalid, "append takes 1 bindings, not 0");
    assert_not_dispatched(d.scalar_size = 4, invalid, "8 bytes of scalars, not 4");
    assert_not_dispatched(d.bindings = NULL, invalid, "bindings is NULL");
    assert_not_dispatched(d.scalars = NULL, invalid, "scalars is NULL");
    assert_not_dispatched(b.buffer = NULL, invalid, "binding 0 of append");
    assert_not_dispatched(b.size = 1 << 20, invalid, "past the end");
    assert_not_dispatched(b.access = (gpuhal_access)3, invalid, "access");
    if (f->info->binding_alignment > 1)
        assert_not_dispatched(b.offset += f->info->binding_alignment / 2, invalid, "alignment");
    assert_not_dispatched(d.global_size[2] = f->info->max_workgroup_count[2] + 1, limit, "axis 2");
    assert_not_dispatched(d.shared_size = (uint32_t)f->info->max_shared_size + 1, limit,
                          "shared_size");
    assert_words(f, region, 0);
}

SUITE(kernel, TEST(runs_any_number_of_threads), TEST(covers_three_axes_once),
      TEST(takes_bindings_scalars_and_constants), TEST(gives_each_workgroup_its_own_shared_memory),
      TEST(tells_a_host_function_its_sizes), TEST(reports_what_the_compiler_said),
      TEST(refuses_bad_kernels), TEST(refuses_bad_dispatches))
