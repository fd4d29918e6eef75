#include "common/gguf_output.h"

#include "common/failure.h"

#include <string.h>

enum { VERSION = 3, ALIGNMENT = 32 };

static void put_u32(cli_gguf *file, uint32_t value) {
    cli_output_write(&file->output, &value, sizeof value);
}

static void put_u64(cli_gguf *file, uint64_t value) {
    cli_output_write(&file->output, &value, sizeof value);
}

static void put_key(cli_gguf *file, const char *key, gpuhal_gguf_type type) {
    cli_gguf_string(file, key);
    put_u32(file, type);
}

static uint64_t padding_after(uint64_t size) {
    return (ALIGNMENT - size % ALIGNMENT) % ALIGNMENT;
}

gpuhal_status cli_gguf_create(const char *path, uint64_t key_count, uint64_t tensor_count,
                              cli_gguf *file) {
    file->next_offset = 0;
    CLI_TRY(cli_output_open(path, &file->output));
    cli_output_write(&file->output, "GGUF", 4);
    put_u32(file, VERSION);
    put_u64(file, tensor_count);
    put_u64(file, key_count);
    return GPUHAL_OK;
}

gpuhal_status cli_gguf_close(cli_gguf *file) {
    cli_gguf_align(file);
    return cli_output_close(&file->output, GPUHAL_OK);
}

void cli_gguf_string(cli_gguf *file, const char *text) {
    put_u64(file, strlen(text));
    cli_output_write(&file->output, text, strlen(text));
}

void cli_gguf_key_u32(cli_gguf *file, const char *key, uint32_t value) {
    put_key(file, key, GPUHAL_GGUF_U32);
    put_u32(file, value);
}

void cli_gguf_key_f32(cli_gguf *file, const char *key, float value) {
    put_key(file, key, GPUHAL_GGUF_F32);
    cli_output_write(&file->output, &value, sizeof value);
}

void cli_gguf_key_string(cli_gguf *file, const char *key, const char *value) {
    put_key(file, key, GPUHAL_GGUF_STRING);
    cli_gguf_string(file, value);
}

void cli_gguf_key_array(cli_gguf *file, const char *key, gpuhal_gguf_type type, uint64_t count) {
    put_key(file, key, GPUHAL_GGUF_ARRAY);
    put_u32(file, type);
    put_u64(file, count);
}

void cli_gguf_record(cli_gguf *file, const char *name, gpuhal_type type, uint64_t columns,
                     uint64_t rows) {
    uint64_t size = 0;
    gpuhal_type_tensor_size(type, columns, rows, &size);
    cli_gguf_string(file, name);
    put_u32(file, rows == 1 ? 1 : 2);
    put_u64(file, columns);
    if (rows != 1)
        put_u64(file, rows);
    put_u32(file, type);
    put_u64(file, file->next_offset);
    file->next_offset += size + padding_after(size);
}

void cli_gguf_align(cli_gguf *file) {
    static const char zeros[ALIGNMENT];
    cli_output_write(&file->output, zeros, padding_after(file->output.size));
}
