/* Placement within a device's limits, chunks, and tuning. */
#include "support/loader_rig.h"

#include "loader/chunks.h"
#include "loader/tuning.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

enum { HUGE_COLUMNS = 4096, HUGE_ROWS = 2400001, HUGE_ROW_SIZE = 2304 };

static gpuhal_device_info gpu_with_limits(uint64_t buffer, uint64_t binding) {
    return (gpuhal_device_info){.id = "gpu:0",
                                .dialect = GPUHAL_DIALECT_CUDA,
                                .max_allocation_size = GPUHAL_UNKNOWN,
                                .max_buffer_size = buffer,
                                .max_binding_size = binding};
}

/* A hole of over 5 GiB, then the sample's tensors. */
static gpuhal_gguf *open_huge_file(loader_rig *rig) {
    gguf_writer writer = {0};
    gguf_add_tensor(&writer,
                    &(gguf_record){"huge", GPUHAL_TYPE_Q4_K, 2, {HUGE_COLUMNS, HUGE_ROWS}});
    sample_save(rig->sample, writer);
    gpuhal_gguf *file = NULL;
    assert_ok(gpuhal_gguf_open(rig->sample->path.text, &file));
    return file;
}

static void assert_pieces_tile_the_tensors(const ghal_plan *plan) {
    uint64_t arena_end = 0;
    uint64_t next_row = 0;
    for (const ghal_piece *piece = plan->pieces; piece < plan->pieces + plan->piece_count;
         piece++) {
        const ghal_planned_tensor *tensor = piece->tensor;
        uint64_t size = piece->row_count * tensor->row_size;
        if (piece > plan->pieces && piece->arena != piece[-1].arena)
            arena_end = 0;
        assert_true(piece->offset >= arena_end && piece->offset % 256 == 0);
        arena_end = piece->offset + size;
        assert_true(arena_end <= plan->arenas[piece->arena].size);
        assert_true(plan->arenas[piece->arena].size <= plan->device->max_buffer_size);
        assert_true(size <= plan->device->max_binding_size);
        assert_int_equal(piece->first_row, next_row);
        assert_int_equal(piece->file_offset,
                         tensor->source->offset + next_row * tensor->source_row_size);
        next_row = (next_row + piece->row_count) % tensor->source->shape[1];
    }
    assert_int_equal(next_row, 0);
}

static void assert_chunks_tile_the_pieces(const ghal_plan *plan, uint64_t chunk_size) {
    ghal_cursor cursor = {0};
    const ghal_piece *piece = plan->pieces;
    uint64_t read = 0;
    uint64_t written = 0;
    for (ghal_chunk chunk; ghal_next_chunk(plan, chunk_size, &cursor, &chunk);) {
        assert_true(chunk.end - chunk.begin / 4096 * 4096 <= chunk_size);
        for (size_t i = 0; i < chunk.piece_count; i++) {
            ghal_part part = ghal_chunk_part(&chunk, i);
            assert_true(part.piece == piece && part.file_offset == piece->file_offset + read &&
                        part.target_offset == piece->offset + written);
            read += part.size;
            written += ghal_loaded_size(piece->tensor, part.size);
            if (read == piece->file_size) {
                assert_int_equal(written, piece->row_count * piece->tensor->row_size);
                piece++;
                read = written = 0;
            }
        }
    }
    assert_ptr_equal(piece, plan->pieces + plan->piece_count);
}

static void a_tensor_over_4_gib_is_planned_right(void **state) {
    gpuhal_gguf *file = open_huge_file(*state);
    const struct {
        gpuhal_device_info device;
        gpuhal_expansion expansion;
        gpuhal_expansion_place place;
        uint32_t pieces;
        size_t arenas;
    } cases[] = {
        {gpu_with_limits(80 * GIB, 80 * GIB), GPUHAL_EXPAND_NONE, 0, 1, 1},
        {gpu_with_limits(4 * GIB, 2 * GIB), GPUHAL_EXPAND_NONE, 0, 3, 2},
        {gpu_with_limits(80 * GIB, 80 * GIB), GPUHAL_EXPAND_F32, GPUHAL_EXPAND_ON_DEVICE, 1, 1},
        {gpu_with_limits(4 * GIB, 4 * GIB), GPUHAL_EXPAND_F16, GPUHAL_EXPAND_ON_HOST, 5, 5},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ghal_plan plan;
        assert_ok(ghal_plan_create(NULL, file, &cases[i].device,
                                   GPUHAL_DESC(gpuhal_load_desc, .expansion = cases[i].expansion,
                                               .expand_on = cases[i].place),
                                   &plan));
        assert_int_equal(plan.tensors[0].rows, HUGE_ROWS);
        assert_int_equal(plan.tensors[0].source_row_size, HUGE_ROW_SIZE);
        assert_int_equal(plan.tensors[0].piece_count, cases[i].pieces);
        assert_int_equal(plan.arena_count, cases[i].arenas);
        assert_pieces_tile_the_tensors(&plan);
        assert_chunks_tile_the_pieces(&plan, MIB);
        ghal_plan_destroy(&plan);
    }
    gpuhal_gguf_release(file);
}

static gpuhal_status skip_the_first(void *user, const gpuhal_gguf_tensor *tensor,
                                    gpuhal_tensor_request *request) {
    (void)user;
    request->skip = tensor->index == 0;
    return GPUHAL_OK;
}

static void tensors_past_4_gib_load(void **state) {
    loader_rig *rig = *state;
    gpuhal_gguf *file = open_huge_file(rig);
    gpuhal_load_desc *desc = GPUHAL_DESC(gpuhal_load_desc, .file = file);
    assert_fails(try_load(rig->gpu, desc), GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, "5.15 GiB");
    desc->filter = skip_the_first;
    assert_sample_loads(rig->sample, rig->gpu, desc);
    assert_sample_loads(rig->sample, rig->cpu, desc);
    gpuhal_gguf_release(file);
}

static void host_memory_is_bounded_on_any_machine(void **state) {
    gpuhal_gguf *file = open_huge_file(*state);
    gpuhal_device_info device = gpu_with_limits(80 * GIB, 80 * GIB);
    for (int place = 0; place <= GPUHAL_EXPAND_ON_DEVICE; place++) {
        const gpuhal_load_desc *desc =
            GPUHAL_DESC(gpuhal_load_desc, .expand_on = (gpuhal_expansion_place)place,
                        .expansion = place ? GPUHAL_EXPAND_F16 : GPUHAL_EXPAND_NONE);
        ghal_plan plan;
        assert_ok(ghal_plan_create(NULL, file, &device, desc, &plan));
        for (uint32_t processors = 1; processors <= 1024; processors *= 4) {
            gpuhal_load_stats stats = {0};
            ghal_tuning tuning = ghal_tune(&plan, desc, processors, false);
            ghal_tuning_count(&tuning, &stats);
            assert_in_range(stats.thread_count, processors < 16 ? processors : 16, processors);
            assert_in_range(stats.host_bytes, MIB, 200 * MIB);
        }
        assert_true(ghal_tune(&plan, desc, 1, true).thread_count > 1);
        ghal_plan_destroy(&plan);
    }
    gpuhal_gguf_release(file);
}

static void a_small_load_gets_a_small_ring(void **state) {
    loader_rig *rig = *state;
    gpuhal_load_stats stats = assert_sample_loads(
        rig->sample, rig->gpu,
        SAMPLE_LOAD(rig->sample, .thread_count = 16, .chunk_size = 4 * MIB, .ring_size = GIB));
    assert_int_equal(stats.thread_count, 1);
    assert_in_range(stats.ring_size, stats.file_bytes, stats.file_bytes + SMALL_CHUNK);
}

static void small_neighbours_share_an_allocation_and_a_copy(void **state) {
    loader_rig *rig = *state;
    sample_model *sample = loader_rig_new_sample(rig);
    for (int i = 0; i < 50; i++)
        sample_add(sample, GPUHAL_TYPE_F32, 256, 1);
    sample_save(sample, (gguf_writer){0});
    assert_sample_loads(sample, rig->gpu, SAMPLE_LOAD(sample));
    assert_int_equal(gpuhal_mock_call_count(rig->mock, GPUHAL_MOCK_CREATE_BUFFER), 1);
    assert_int_equal(gpuhal_mock_call_count(rig->mock, GPUHAL_MOCK_WRITE), 1);
}

static void tight_limits_split_weights_by_rows(void **state) {
    loader_rig *rig = *state;
    /* Mapped and written in place on the first, staged on the second. */
    for (int i = 0; i < 2; i++) {
        loader_rig_replace_gpu(
            rig,
            GPUHAL_DESC(gpuhal_mock_device_desc, .max_buffer_size = 20001, .max_binding_size = 6000,
                        .kind = i ? GPUHAL_DEVICE_DISCRETE : GPUHAL_DEVICE_CPU,
                        .features = GPUHAL_FEATURE_HOST_IMPORT | GPUHAL_FEATURE_MAPPABLE));
        for (int place = 0; place <= GPUHAL_EXPAND_ON_DEVICE; place++) {
            gpuhal_expansion expansion = place ? GPUHAL_EXPAND_F16 : GPUHAL_EXPAND_NONE;
            gpuhal_model *model = NULL;
            gpuhal_weight *weight = NULL;
            assert_ok(gpuhal_model_load(rig->gpu,
                                        SAMPLE_LOAD(rig->sample, .flags = GPUHAL_LOAD_MAP,
                                                    .expansion = expansion,
                                                    .expand_on = (gpuhal_expansion_place)place),
                                        &model));
            assert_sample_loaded(rig->sample, model, expansion);
            assert_ok(gpuhal_model_weight(model, "t0", &weight));
            assert_true(gpuhal_weight_get_info(weight)->segment_count >= 7);
            gpuhal_model_release(model);
        }
    }
}

static void a_row_over_the_limit_names_its_tensor(void **state) {
    loader_rig *rig = *state;
    loader_rig_replace_gpu(rig, GPUHAL_DESC(gpuhal_mock_device_desc, .max_binding_size = 1024));
    assert_fails(try_load(rig->gpu, SAMPLE_LOAD(rig->sample)), GPUHAL_ERROR_LIMIT, "'t5'");
}

static void expansion_defaults_to_a_gpu_that_runs_ops(void **state) {
    loader_rig *rig = *state;
    gpuhal_device_info device = gpu_with_limits(GIB, GIB);
    gpuhal_load_desc *desc = SAMPLE_LOAD(rig->sample, .expansion = GPUHAL_EXPAND_F16);
    gpuhal_load_stats stats = {.struct_size = sizeof stats};
    assert_ok(gpuhal_model_measure(rig->context, &device, desc, &stats));
    assert_int_equal(stats.expanded_on, GPUHAL_EXPAND_ON_DEVICE);
    assert_ok(gpuhal_model_measure(rig->context, gpuhal_device_get_info(rig->cpu), desc, &stats));
    assert_int_equal(stats.expanded_on, GPUHAL_EXPAND_ON_HOST);
    device.dialect = GPUHAL_DIALECT_NONE;
    assert_ok(gpuhal_model_measure(rig->context, &device, desc, &stats));
    assert_int_equal(stats.expanded_on, GPUHAL_EXPAND_ON_HOST);
    desc->expand_on = GPUHAL_EXPAND_ON_DEVICE;
    assert_fails(gpuhal_model_measure(rig->context, &device, desc, &stats),
                 GPUHAL_ERROR_UNSUPPORTED, "runs no ops");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOADER_TEST(a_tensor_over_4_gib_is_planned_right),
        LOADER_TEST(tensors_past_4_gib_load),
        LOADER_TEST(host_memory_is_bounded_on_any_machine),
        LOADER_TEST(a_small_load_gets_a_small_ring),
        LOADER_TEST(small_neighbours_share_an_allocation_and_a_copy),
        LOADER_TEST(tight_limits_split_weights_by_rows),
        LOADER_TEST(a_row_over_the_limit_names_its_tensor),
        LOADER_TEST(expansion_defaults_to_a_gpu_that_runs_ops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
