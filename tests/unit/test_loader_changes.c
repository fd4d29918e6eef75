/* Other programs change a model's file before, during and after its load. */
#include "support/loader_rig.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

enum { SHARDS = 3 };

/* Some file systems give two writes in one tick the same time. */
static void age(const char *path) {
    assert_int_equal(utime(path, &(struct utimbuf){1000000000, 1000000000}), 0);
}

static void invert_weights(sample_model *sample) {
    for (sample_tensor *at = sample->tensors; at < sample->tensors + sample->count; at++)
        for (uint64_t i = 0; i < at->size; i++)
            at->data[i] ^= 0xff;
}

static test_path shard_path(uint32_t shard) {
    return scratch_path("changing-%05u-of-00003.gguf", shard + 1);
}

/* In place, as cp writes. The first shard has the metadata alone. */
static void write_shard(const sample_model *sample, uint32_t shard, const char *name,
                        const char *path) {
    gguf_writer writer = {0};
    gguf_add_split(&writer, shard, SHARDS, (uint32_t)sample->count);
    gguf_put_key(&writer, "tokens", GPUHAL_GGUF_ARRAY);
    gguf_put_array(&writer, GPUHAL_GGUF_STRING, 1);
    gguf_put_string(&writer, name, strlen(name));
    for (size_t i = 0; i < sample->count; i++) {
        gguf_record record = sample_record(&sample->tensors[i]);
        if (shard == (i < 4 ? 1 : 2))
            gguf_add_tensor(&writer, &record);
    }
    byte_buffer bytes = gguf_to_bytes(&writer);
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, stream), bytes.size);
    assert_int_equal(fclose(stream), 0);
    bytes_free(&bytes);
    gguf_writer_free(&writer);
}

static void write_model(sample_model *sample) {
    for (uint32_t shard = 0; shard < SHARDS; shard++) {
        write_shard(sample, shard, "old", shard_path(shard).text);
        age(shard_path(shard).text);
    }
    sample->path = shard_path(0);
}

/* Another model's shard, of the same size. */
static void write_other_shard(sample_model *sample, uint32_t shard, const char *path) {
    invert_weights(sample);
    write_shard(sample, shard, "new", path);
    invert_weights(sample);
}

static void assert_old_metadata(const sample_model *sample, const gpuhal_gguf *file) {
    gpuhal_gguf_array tokens;
    gpuhal_string token;
    assert_ok(gpuhal_gguf_get_array(file, "tokens", &tokens));
    assert_ok(gpuhal_gguf_array_string(&tokens, 0, &token));
    assert_string_equal(token.data, "old");
    for (size_t i = 0; i < sample->count; i++)
        assert_string_equal(gpuhal_gguf_tensor_at(file, i)->name.data, sample->tensors[i].name);
}

static void a_loaded_model_outlives_its_file(void **state) {
    loader_rig *rig = *state;
    sample_model *sample = rig->sample;
    for (int layout = GPUHAL_LAYOUT_FILE; layout <= GPUHAL_LAYOUT_OPTIMAL; layout++) {
        write_model(sample);
        gpuhal_model *model = NULL;
        assert_ok(gpuhal_model_load(rig->cpu, SAMPLE_LOAD(sample, .layout = (gpuhal_layout)layout),
                                    &model));
        for (uint32_t shard = 0; shard < SHARDS; shard++)
            write_other_shard(sample, shard, shard_path(shard).text);
        assert_sample_loaded(sample, model, GPUHAL_EXPAND_NONE);
        for (uint32_t shard = 0; shard < SHARDS; shard++)
            assert_int_equal(truncate(shard_path(shard).text, 0), 0);
        assert_sample_loaded(sample, model, GPUHAL_EXPAND_NONE);
        assert_old_metadata(sample, gpuhal_model_file(model));
        gpuhal_model_release(model);
    }
}

static void assert_names_the_change(gpuhal_status status, uint32_t shard) {
    char words[64];
    snprintf(words, sizeof words, "%u-of-00003.gguf was changed while in use", shard + 1);
    assert_fails(status, GPUHAL_ERROR_BAD_FILE, words);
}

static void a_change_since_the_open_is_named(void **state) {
    loader_rig *rig = *state;
    for (uint32_t shard = 0; shard < SHARDS; shard++) {
        gpuhal_gguf *file = NULL;
        write_model(rig->sample);
        assert_ok(gpuhal_gguf_open(rig->sample->path.text, &file));
        write_other_shard(rig->sample, shard, shard_path(shard).text);
        for (uint32_t flags = 0; flags <= GPUHAL_LOAD_MAP; flags += GPUHAL_LOAD_MAP) {
            const gpuhal_load_desc *desc =
                GPUHAL_DESC(gpuhal_load_desc, .file = file, .flags = flags);
            assert_names_the_change(try_load(rig->cpu, desc), shard);
            assert_names_the_change(try_load(rig->gpu, desc), shard);
        }
        for (size_t i = 0; i < rig->sample->count; i++) {
            const gpuhal_gguf_tensor *tensor = gpuhal_gguf_tensor_at(file, i);
            uint8_t byte;
            if (tensor->shard == shard && tensor->size)
                assert_names_the_change(gpuhal_gguf_read_tensor(file, tensor, &byte, 0, 1), shard);
        }
        assert_old_metadata(rig->sample, file);
        gpuhal_gguf_release(file);
    }
}

typedef struct intrusion {
    sample_model *sample;
    uint32_t shard;
    bool has_happened;
    uint64_t done; /* the most that the load has reported */
} intrusion;

static bool overwrite_once(void *user, uint64_t done, uint64_t total) {
    intrusion *self = user;
    (void)total;
    if (!self->has_happened)
        write_other_shard(self->sample, self->shard, shard_path(self->shard).text);
    self->has_happened = true;
    self->done = done;
    return true;
}

/* Arrived weights are handed out at once, so no byte of the new file may count as arrived. */
static void a_change_during_the_load_is_named(void **state) {
    loader_rig *rig = *state;
    uint64_t second_shard_bytes = 0;
    for (size_t i = 0; i < 4; i++)
        second_shard_bytes += rig->sample->tensors[i].size;
    const gpuhal_load_desc routes[] = {
        {.direct_io = GPUHAL_DIRECT_IO_OFF},
        {.direct_io = GPUHAL_DIRECT_IO_ON},
        {.expansion = GPUHAL_EXPAND_F16},
    };
    for (uint32_t shard = 0; shard < SHARDS; shard++) {
        for (size_t i = 0; i < 2 * sizeof routes / sizeof *routes; i++) {
            intrusion intruder = {rig->sample, shard};
            write_model(rig->sample);
            const gpuhal_load_desc *desc = SAMPLE_LOAD(
                rig->sample, .direct_io = routes[i / 2].direct_io,
                .expansion = routes[i / 2].expansion, .thread_count = 1, .chunk_size = SMALL_CHUNK,
                .progress = overwrite_once, .user = &intruder);
            assert_names_the_change(try_load(i % 2 ? rig->gpu : rig->cpu, desc), shard);
            if (shard == 1)
                assert_true(intruder.done < second_shard_bytes / 2);
        }
    }
}

static void renames_links_and_permissions_do_no_harm(void **state) {
    loader_rig *rig = *state;
    skip_on_windows("rename does not replace a file");
    gpuhal_gguf *file = NULL;
    write_model(rig->sample);
    assert_ok(gpuhal_gguf_open(rig->sample->path.text, &file));
    test_path other = scratch_path("other");
    write_other_shard(rig->sample, 1, other.text);
    assert_int_equal(rename(other.text, shard_path(1).text), 0);
#ifndef _WIN32
    assert_int_equal(link(shard_path(2).text, other.text), 0);
#endif
    assert_int_equal(chmod(shard_path(2).text, 0400), 0);
    assert_int_equal(unlink(shard_path(2).text), 0);
    assert_int_equal(rename(shard_path(0).text, scratch_path("moved").text), 0);
    for (int mode = GPUHAL_DIRECT_IO_AUTO; mode <= GPUHAL_DIRECT_IO_ON; mode++) {
        const gpuhal_load_desc *desc =
            GPUHAL_DESC(gpuhal_load_desc, .file = file, .direct_io = (gpuhal_direct_io)mode);
        assert_sample_loads(rig->sample, rig->cpu, desc);
        assert_sample_loads(rig->sample, rig->gpu, desc);
    }
    gpuhal_gguf_release(file);
}

static void mapping_and_not_mapping_together_are_refused(void **state) {
    loader_rig *rig = *state;
    assert_invalid(
        try_load(rig->cpu, SAMPLE_LOAD(rig->sample, .flags = GPUHAL_LOAD_MAP | GPUHAL_LOAD_NO_MAP)),
        "both GPUHAL_LOAD_MAP and GPUHAL_LOAD_NO_MAP");
}

static void a_model_too_large_to_copy_is_told_of_mapping(void **state) {
    loader_rig *rig = *state;
    sample_model *sample = rig->sample;
    const gpuhal_status full = GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY;
    loader_rig_replace_gpu(
        rig, GPUHAL_DESC(gpuhal_mock_device_desc, .kind = GPUHAL_DEVICE_CPU, .memory_total = 100000,
                         .features = GPUHAL_FEATURE_HOST_IMPORT | GPUHAL_FEATURE_MAPPABLE));
    for (int layout = GPUHAL_LAYOUT_FILE; layout <= GPUHAL_LAYOUT_OPTIMAL; layout++)
        assert_fails(try_load(rig->gpu, SAMPLE_LOAD(sample, .layout = (gpuhal_layout)layout)), full,
                     "GPUHAL_LOAD_MAP");
    assert_sample_loads(sample, rig->gpu, SAMPLE_LOAD(sample, .flags = GPUHAL_LOAD_MAP));

    /* The flag is not named to a caller who has ruled it out, or on a device that cannot map. */
    assert_fails(try_load(rig->gpu, SAMPLE_LOAD(sample, .flags = GPUHAL_LOAD_NO_MAP)), full, "");
    assert_null(strstr(gpuhal_last_error(), "MAP"));
    loader_rig_replace_gpu(rig, GPUHAL_DESC(gpuhal_mock_device_desc, .memory_total = 100000));
    assert_fails(try_load(rig->gpu, SAMPLE_LOAD(sample)), full, "");
    assert_null(strstr(gpuhal_last_error(), "MAP"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOADER_TEST(a_loaded_model_outlives_its_file),
        LOADER_TEST(a_change_since_the_open_is_named),
        LOADER_TEST(a_change_during_the_load_is_named),
        LOADER_TEST(renames_links_and_permissions_do_no_harm),
        LOADER_TEST(mapping_and_not_mapping_together_are_refused),
        LOADER_TEST(a_model_too_large_to_copy_is_told_of_mapping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
