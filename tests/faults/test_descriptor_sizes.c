/* Programs built against older and newer headers. Each descriptor is cut to every shorter size, and
 * ends at a page that cannot be read; it has to act as the whole one with the rest left zero. */
#include "support/mock_rig.h"
#include "support/sample_model.h"

#include <gpuhal/backend.h>

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ROOM is a multiple of any page size. */
enum { ROOM = 1 << 16, LARGEST = 2048, STEP = sizeof(size_t), COLUMNS = 32 };

static struct {
    mock_rig rig;
    gpuhal_allocator *allocator;
    gpuhal_weight *weight;
    gpuhal_buffer *other;
    sample_model *sample;
    gpuhal_load_desc load;
    gpuhal_backend_desc backend;
    char *pages;
    char checked[2048]; /* the structs' names, each between spaces */
} scene;

typedef gpuhal_status (*taker)(const void *desc);

#define MAKES(name, type, release, ...)                  \
    static gpuhal_status take_##name(const void *desc) { \
        type *made = NULL;                               \
        gpuhal_status status = __VA_ARGS__;              \
        release(made);                                   \
        return status;                                   \
    }
#define CREATES(name, parent) \
    MAKES(name, gpuhal_##name, gpuhal_##name##_release, gpuhal_##name##_create(parent, desc, &made))
#define CALLS(name, ...)                                 \
    static gpuhal_status take_##name(const void *desc) { \
        return __VA_ARGS__;                              \
    }
#define RUNS(op) CALLS(op, gpuhal_op_##op(scene.rig.queue, desc))

MAKES(context, gpuhal_context, gpuhal_context_release, gpuhal_context_create(desc, &made))
MAKES(gguf, gpuhal_gguf, gpuhal_gguf_release, gpuhal_gguf_open_with(desc, &made))
MAKES(load, gpuhal_model, gpuhal_model_release, gpuhal_model_load(scene.rig.device, desc, &made))
MAKES(mirror, gpuhal_buffer, gpuhal_buffer_release, gpuhal_mirror_create(desc, &made))
MAKES(plan_target, gpuhal_plan, gpuhal_plan_release,
      gpuhal_plan_create(scene.allocator,
                         GPUHAL_DESC(gpuhal_plan_desc, .load = &scene.load, .targets = desc,
                                     .target_count = 1),
                         &made))
MAKES(import, gpuhal_buffer, gpuhal_buffer_release,
      gpuhal_buffer_import(scene.rig.device, desc, &made))
CREATES(buffer, scene.rig.device)
CREATES(queue, scene.rig.device)
CREATES(event, scene.rig.device)
CREATES(graph, scene.rig.device)
CREATES(kernel, scene.rig.device)
CREATES(weight, scene.rig.device)
CREATES(allocator, scene.rig.context)
CREATES(plan, scene.allocator)
MAKES(portable, gpuhal_kernel, gpuhal_kernel_release,
      gpuhal_kernel_create_portable(scene.rig.device, desc, &made))
CALLS(dispatch, gpuhal_queue_dispatch(scene.rig.queue, desc))
CALLS(quantize, gpuhal_quantize(NULL, desc))
CALLS(dequantize, gpuhal_dequantize(NULL, desc))
CALLS(mock_failure, gpuhal_mock_inject(scene.rig.mock, desc))
RUNS(matmul)
RUNS(embed)
RUNS(gather)
RUNS(scatter)
RUNS(batched_matmul)
RUNS(mask_summary)
RUNS(convert)
RUNS(norm)
RUNS(softmax)
RUNS(elementwise)
RUNS(top_k)
RUNS(argmax)
RUNS(rope)
RUNS(kv_store)
RUNS(attention)
RUNS(reduce)
RUNS(causal_conv)
RUNS(ssm_scan)
RUNS(delta_net)
RUNS(route)
RUNS(weighted_sum)
RUNS(sample)
RUNS(hadamard)

static gpuhal_status take_reservation(const void *desc) {
    gpuhal_reservation held = {.struct_size = sizeof held};
    gpuhal_status status = gpuhal_allocator_reserve(scene.allocator, desc, &held);
    return status == GPUHAL_OK ? gpuhal_allocator_end_reservation(scene.allocator, held.id)
                               : status;
}

static gpuhal_status add_backend(const gpuhal_backend_desc *own, const gpuhal_mock_desc *mock) {
    gpuhal_context *context;
    assert_ok(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 1), &context));
    gpuhal_status status =
        own ? gpuhal_backend_register(context, own) : gpuhal_mock_register(context, mock, NULL);
    gpuhal_context_release(context);
    return status;
}

CALLS(backend, add_backend(desc, NULL))
CALLS(mock, add_backend(NULL, desc))
CALLS(mock_device, add_backend(NULL, RIG_MOCK(.devices = desc)))

#define REGISTERS(table)                                           \
    static gpuhal_status take_##table##_vtable(const void *desc) { \
        gpuhal_backend_desc backend = scene.backend;               \
        backend.table = desc;                                      \
        return take_backend(&backend);                             \
    }
REGISTERS(device)
REGISTERS(buffer)
REGISTERS(kernel)
REGISTERS(queue)
REGISTERS(event)

/* The status, its message, and what the call made the device do. */
typedef struct effect {
    char text[1024];
} effect;

static effect effect_of(taker take, const void *desc) {
    effect e;
    gpuhal_buffer *buffers[] = {scene.rig.buffer, scene.other};
    for (int i = 0; i < 2; i++)
        assert_ok(gpuhal_queue_fill(scene.rig.queue, buffers[i], 0, 0x3c003c00, RIG_BUFFER_SIZE));
    assert_ok(gpuhal_queue_fill(scene.rig.queue, scene.rig.buffer, 0, 0, 4));
    assert_ok(gpuhal_queue_finish(scene.rig.queue));
    gpuhal_mock_log_clear(scene.rig.mock);
    gpuhal_status status = take(desc);
    int used = snprintf(e.text, sizeof e.text, "%s '%.800s', %d calls", gpuhal_status_name(status),
                        status ? gpuhal_last_error() : "",
                        (int)gpuhal_mock_call_count(scene.rig.mock, GPUHAL_MOCK_ANY));
    assert_ok(gpuhal_mock_inject(scene.rig.mock, NULL));
    uint8_t bytes[RIG_BUFFER_SIZE];
    assert_ok(gpuhal_queue_read(scene.rig.queue, bytes, scene.other, 0, sizeof bytes));
    assert_ok(gpuhal_queue_finish(scene.rig.queue));
    uint32_t sum = 0;
    for (size_t i = 0; i < sizeof bytes; i++)
        sum = sum * 31 + bytes[i];
    snprintf(e.text + used, sizeof e.text - (size_t)used, ", output %08x", sum);
    return e;
}

/* The first `kept` bytes of a struct, then zeros, as one of `size` bytes that ends at the fence. */
static void *at_the_fence(const void *whole, size_t kept, size_t size) {
    char *copy = memset(scene.pages + ROOM - size, 0, size);
    memcpy(copy, whole, kept);
    return memcpy(copy, &size, sizeof size);
}

static void note_checked(const char *name) {
    size_t used = strlen(scene.checked);
    snprintf(scene.checked + used, sizeof scene.checked - used, " %s ", name);
}

static void check_sizes(const char *name, taker take, const void *whole) {
    size_t size = *(const size_t *)whole;
    assert_ok(take(whole));
    assert_ok(gpuhal_mock_inject(scene.rig.mock, NULL));
    for (size_t kept = STEP; kept <= size; kept += STEP) {
        effect expected = effect_of(take, at_the_fence(whole, kept, size));
        effect found = effect_of(take, at_the_fence(whole, kept, kept < size ? kept : size + STEP));
        if (strcmp(expected.text, found.text) != 0)
            fail_msg("%s, with %zu bytes set: %s, not %s", name, kept, found.text, expected.text);
    }
    char *newer = at_the_fence(whole, size, size + STEP);
    newer[size] = 1;
    assert_fails(take(newer), GPUHAL_ERROR_UNSUPPORTED, "newer libgpuhal");
    note_checked(name);
}

#define CHECK(name, ...)                              \
    check_sizes("gpuhal_" #name "_desc", take_##name, \
                GPUHAL_DESC(gpuhal_##name##_desc, __VA_ARGS__))

static void never_called(void) {
    fail();
}

static void do_nothing(const gpuhal_host_call *call) {
    (void)call;
}

static void objects_take_any_size(void **state) {
    (void)state;
    static const float values[COLUMNS] = {1};
    float output[COLUMNS];
    CHECK(context, .thread_count = 2, .log_level = GPUHAL_LOG_INFO, .ledger_directory = "");
    CHECK(buffer, .size = 64, .flags = GPUHAL_BUFFER_STAGING);
    CHECK(queue, .flags = GPUHAL_QUEUE_TRANSFER);
    CHECK(event, .flags = GPUHAL_EVENT_TIMING);
    CHECK(graph, .flags = GPUHAL_GRAPH_NO_FUSION);
    CHECK(kernel, .entry = "idle", .function = do_nothing, .binding_count = 1,
          .local_size = {2, 3});
    CHECK(portable, .name = "idle", .entry = "idle", .binding_names = (const char *[]){"source"},
          .codes = &(gpuhal_portable_code){GPUHAL_DIALECT_HOST, .function = do_nothing},
          .code_count = 1, .binding_count = 1, .scalar_size = 40, .weight_offset = 4);
    CHECK(dispatch, .kernel = scene.rig.kernel, .global_size = {1}, .binding_count = 1,
          .bindings = &(gpuhal_binding){scene.other});
    CHECK(weight, .rank = 1, .shape = {COLUMNS}, .data = values, .buffer = scene.other,
          .offset = 16);
    CHECK(mirror, .size = 64, .device_count = 1, .devices = &scene.rig.device);
    CHECK(quantize, .type = GPUHAL_TYPE_Q8_0, .count = COLUMNS, .input = values, .output = output,
          .output_size = sizeof output);
    CHECK(dequantize, .count = COLUMNS, .input = values, .output = output);
}

static void loads_and_plans_take_any_size(void **state) {
    (void)state;
    const char *path = scene.load.path;
    CHECK(gguf, .path = path);
    CHECK(load, .path = path, .expansion = GPUHAL_EXPAND_F16, .chunk_size = SMALL_CHUNK,
          .thread_count = 1, .rank = 1, .rank_count = 2, .split = GPUHAL_SPLIT_ROWS);
    CHECK(allocator, .backend = "mock", .headroom = 1);
    CHECK(reservation, .bytes = 64, .device = "mock:0", .label = "held");
    const gpuhal_plan_target_desc target = {sizeof target, "mock:0", 1 << 30, GPUHAL_ALL_LAYERS};
    CHECK(plan, .load = &scene.load, .context_length = 8, .targets = &target, .target_count = 1,
          .flags = GPUHAL_PLAN_LLAMA_CPP, .sequence_count = 2);
    check_sizes("gpuhal_plan_target_desc", take_plan_target, &target);
}

static void ops_take_any_size(void **state) {
    (void)state;
    gpuhal_buffer *given = scene.rig.buffer;
    gpuhal_view input = gpuhal_view_1d(given, 256, GPUHAL_TYPE_F32, COLUMNS);
    gpuhal_view zero = gpuhal_view_1d(given, 0, GPUHAL_TYPE_I32, 1);
    gpuhal_view output = gpuhal_view_1d(scene.other, 0, GPUHAL_TYPE_F32, COLUMNS);
    gpuhal_view id = gpuhal_view_1d(scene.other, 0, GPUHAL_TYPE_I32, 1);
    gpuhal_kv_cache cache = {gpuhal_view_3d(scene.other, 256, GPUHAL_TYPE_F16, COLUMNS, 1, 1),
                             gpuhal_view_3d(scene.other, 512, GPUHAL_TYPE_F16, COLUMNS, 1, 1),
                             zero};
    CHECK(matmul, .weight = scene.weight, .input = input, .output = output, .bias = input,
          .norm_weight = input, .gate = scene.weight);
    CHECK(embed, .table = scene.weight, .ids = zero, .output = output);
    CHECK(gather, .scale = 2, .table = input, .ids = zero, .output = output);
    CHECK(scatter, .input = input, .ids = zero, .table = output);
    CHECK(batched_matmul, .scale = 2, .matrices = input, .input = input,
          .output = gpuhal_view_1d(scene.other, 0, GPUHAL_TYPE_F32, 1));
    CHECK(mask_summary, .mask = cache.keys,
          .summary = gpuhal_view_1d(scene.other, 0, GPUHAL_TYPE_I32, 4));
    CHECK(convert, .scale = 2, .input = input, .output = output);
    CHECK(norm, .input = input, .output = output, .weight = input, .bias = input);
    CHECK(softmax, .input = input, .output = output);
    CHECK(elementwise, .a = input, .b = input, .output = output);
    CHECK(top_k, .input = input, .ids = id);
    CHECK(argmax, .input = input, .ids = id);
    CHECK(rope, .input = input, .output = output, .positions = zero);
    CHECK(kv_store, .cache = cache, .keys = input, .values = input);
    CHECK(attention, .cache = cache, .queries = input, .output = output);
    const gpuhal_view given_one = gpuhal_view_1d(given, 256, GPUHAL_TYPE_F32, 1);
    const gpuhal_view one = gpuhal_view_1d(scene.other, 768, GPUHAL_TYPE_F32, 1);
    const gpuhal_recurrence recurrence = {given_one, one, input, output};
    CHECK(reduce, .input = input, .output = one);
    CHECK(causal_conv, .input = input, .weights = input, .output = one);
    CHECK(ssm_scan, recurrence, given_one, input, input, input);
    CHECK(delta_net, 2, recurrence, input, input, input, given_one);
    CHECK(route, .logits = input, .ids = id, .weights = one, .bias = input, .scale = 2);
    CHECK(weighted_sum, input, given_one, input, output);
    CHECK(hadamard, input, output);
    CHECK(sample, .temperature = 1, .logits = input, .seeds = zero, .ids = id);
}

/* A table is its size, and then nothing but functions. */
static const void *fill_table(void *table, size_t size) {
    void (*slot)(void) = never_called;
    for (size_t at = STEP; at < size; at += sizeof slot)
        memcpy((char *)table + at, &slot, sizeof slot);
    return memcpy(table, &size, sizeof size);
}

#define FULL_TABLE(name) \
    .name = fill_table(&(gpuhal_##name##_vtable){0}, sizeof(gpuhal_##name##_vtable))
#define CHECK_TABLE(name) \
    check_sizes("gpuhal_" #name "_vtable", take_##name##_vtable, scene.backend.name)

static void backends_take_any_size(void **state) {
    (void)state;
    scene.backend = (gpuhal_backend_desc){
        sizeof scene.backend,
        "own",
        .start = (gpuhal_status(*)(void *, gpuhal_context *, void **, uint32_t *))never_called,
        .stop = (void (*)(void *))never_called,
        .describe = (gpuhal_status(*)(void *, uint32_t, gpuhal_device_info *))never_called,
        .open = (gpuhal_status(*)(void *, uint32_t, void **))never_called,
        FULL_TABLE(device),
        FULL_TABLE(buffer),
        FULL_TABLE(kernel),
        FULL_TABLE(queue),
        FULL_TABLE(event),
        .alias = "other"};
    check_sizes("gpuhal_backend_desc", take_backend, &scene.backend);
    CHECK_TABLE(device);
    CHECK_TABLE(buffer);
    CHECK_TABLE(kernel);
    CHECK_TABLE(queue);
    CHECK_TABLE(event);
    CHECK(mock, .name = "named", .device_count = 2);
    CHECK(mock_device, .name = "named", .memory_total = 4096, .binding_alignment = 16);
    CHECK(mock_failure, .call = GPUHAL_MOCK_COPY, .skip = 1, .message = "planted");
}

static gpuhal_status give_stats(void *result) {
    return gpuhal_model_measure(scene.rig.context, gpuhal_device_get_info(scene.rig.device),
                                &scene.load, result);
}

static gpuhal_status give_memory(void *result) {
    return gpuhal_allocator_query_memory(scene.allocator, "mock:0", result);
}

static gpuhal_status give_reservation(void *result) {
    gpuhal_reservation *held = result;
    assert_ok(gpuhal_allocator_reserve(
        scene.allocator, GPUHAL_DESC(gpuhal_reservation_desc, .bytes = 64, .device = "mock:0"),
        held));
    uint64_t id = held->id;
    held->id = 0; /* which is new each time */
    return gpuhal_allocator_end_reservation(scene.allocator, id);
}

/* An older result gets what fits, and a newer one zeros for the rest. */
static void check_result(const char *name, gpuhal_status (*give)(void *result), size_t size) {
    uint64_t whole[LARGEST / sizeof(uint64_t)] = {0};
    memcpy(whole, &size, sizeof size);
    assert_ok(give(whole));
    for (size_t room = STEP + sizeof(uint64_t); room <= size + STEP; room += STEP) {
        char *result = at_the_fence(whole, 0, room);
        memset(result + STEP, 0xa5, room - STEP);
        assert_ok(give(result));
        assert_memory_equal(result, &room, STEP);
        assert_memory_equal(result + STEP, (char *)whole + STEP, room - STEP);
    }
    note_checked(name);
}

#define CHECK_RESULT(type, give) check_result(#type, give, sizeof(type))

static gpuhal_status give_export(void *result) {
    gpuhal_external_memory *memory = result;
    assert_ok(gpuhal_buffer_export(scene.other, memory));
    int closed = close(memory->fd);
    memory->fd = 0; /* which may be another each time */
    return closed == 0 ? GPUHAL_OK : GPUHAL_ERROR_IO;
}

static void external_memory_takes_any_size(void **state) {
    (void)state;
    CHECK_RESULT(gpuhal_external_memory, give_export);
    gpuhal_external_memory memory = {.struct_size = sizeof memory};
    assert_ok(gpuhal_buffer_export(scene.other, &memory));
    check_sizes("gpuhal_external_memory", take_import, &memory);
    close(memory.fd);
}

static void results_fill_any_size(void **state) {
    (void)state;
    CHECK_RESULT(gpuhal_load_stats, give_stats);
    CHECK_RESULT(gpuhal_memory_stats, give_memory);
    CHECK_RESULT(gpuhal_reservation, give_reservation);
}

static size_t count_sized_structs(const char *header) {
    char line[512];
    char name[128] = "";
    size_t count = 0;
    snprintf(line, sizeof line, "../include/gpuhal/%s", header);
    FILE *file = fopen(line, "r");
    assert_non_null(file);
    while (fgets(line, sizeof line, file)) {
        sscanf(line, "typedef struct %100[a-z0-9_] {", name);
        if (strcmp(line, "    size_t struct_size;\n") != 0)
            continue;
        snprintf(line, sizeof line, " %s ", name);
        if (!strstr(scene.checked, line))
            fail_msg("%s is not checked here", name);
        count++;
    }
    fclose(file);
    return count;
}

static void no_struct_in_the_headers_is_left_out(void **state) {
    (void)state;
    size_t count = 0;
    DIR *folder = opendir("../include/gpuhal");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] == '.' ? 0 : count_sized_structs(entry->d_name);
    if (folder)
        closedir(folder);
    assert_true(count > 30);
}

static int set_up(void **state) {
    (void)state;
    scene.pages = mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(scene.pages != MAP_FAILED && mprotect(scene.pages + ROOM, ROOM, PROT_NONE) == 0);
    assert_ok(rig_open(&scene.rig,
                       RIG_DEVICE(.features = GPUHAL_FEATURE_EXPORT | GPUHAL_FEATURE_IMPORT)));
    assert_ok(gpuhal_allocator_create(scene.rig.context,
                                      GPUHAL_DESC(gpuhal_allocator_desc, .backend = "mock"),
                                      &scene.allocator));
    assert_ok(gpuhal_buffer_create(
        scene.rig.device,
        GPUHAL_DESC(gpuhal_buffer_desc, .size = RIG_BUFFER_SIZE, .flags = GPUHAL_BUFFER_EXPORTABLE),
        &scene.other));
    scene.sample = sample_create();
    sample_tensor *tensor = sample_add(scene.sample, GPUHAL_TYPE_Q8_0, COLUMNS, COLUMNS);
    snprintf(tensor->name, sizeof tensor->name, "blk.0.matrix");
    sample_save(scene.sample, (gguf_writer){0});
    scene.load = *SAMPLE_LOAD(scene.sample, .thread_count = 1);
    assert_ok(gpuhal_weight_create(scene.rig.device,
                                   GPUHAL_DESC(gpuhal_weight_desc, .type = tensor->type, .rank = 2,
                                               .shape = {COLUMNS, COLUMNS}, .data = tensor->data),
                                   &scene.weight));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    sample_free(scene.sample);
    gpuhal_weight_release(scene.weight);
    gpuhal_buffer_release(scene.other);
    gpuhal_allocator_release(scene.allocator);
    rig_close(&scene.rig);
    return munmap(scene.pages, 2 * ROOM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_take_any_size),
        cmocka_unit_test(loads_and_plans_take_any_size),
        cmocka_unit_test(ops_take_any_size),
        cmocka_unit_test(backends_take_any_size),
        cmocka_unit_test(external_memory_takes_any_size),
        cmocka_unit_test(results_fill_any_size),
        cmocka_unit_test(no_struct_in_the_headers_is_left_out),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
