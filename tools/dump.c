/* gpuhal dump */
#include "commands.h"
#include "common/cli.h"
#include "common/loading.h"
#include "common/output.h"

#include <stdlib.h>
#include <string.h>

typedef struct request {
    const char *path;
    const char *name;
    const char *output;
    const char *device;
    int expansion;
    int place;
    uint32_t flags;
    bool json;
} request;

static request parse(int argc, char **argv) {
    request asked = {0};
    cli_mapping mapping = {0};
    const cli_option options[] = {
        CLI_FILE_OPTION(&asked.path),
        {"TENSOR", NULL, "a tensor's name", .required = true, .text = &asked.name},
        {"-o", "OUT", "where to write its bytes; - is stdout", .alias = "--output",
         .required = true, .text = &asked.output},
        CLI_DEVICE_OPTION(&asked.device),
        {"--as", CLI_EXPANSIONS, "expand it to this type", .choice = &asked.expansion},
        {"--expand", CLI_EXPANSION_PLACES, "where to expand it", .choice = &asked.place},
        CLI_MAPPING_OPTIONS(&mapping),
        CLI_JSON_OPTION(&asked.json),
        {0},
    };
    cli_parse("gpuhal dump", options, argc, argv);
    asked.flags = cli_mapping_flags("gpuhal dump", mapping);
    if (!asked.expansion) /* the bytes as stored */
        asked.flags |= GPUHAL_LOAD_NO_SCALES;
    if (asked.json && strcmp(asked.output, "-") == 0)
        cli_usage_error("gpuhal dump", "--json and -o - both need standard output");
    return asked;
}

static gpuhal_status find_tensor(const gpuhal_gguf *file, const request *asked, uint32_t *index) {
    const gpuhal_gguf_tensor *tensor = gpuhal_gguf_find_tensor(file, asked->name);
    if (!tensor)
        return gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "%s has no tensor named '%s'", asked->path,
                           asked->name);
    const gpuhal_type_info *type = gpuhal_type_get_info(tensor->type);
    if (asked->expansion && type && !type->has_decoder)
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "tensor '%s' is %s, which loads only as it is: leave out --as",
                           asked->name, type->name);
    *index = tensor->index;
    return GPUHAL_OK;
}

static gpuhal_status keep_one(void *index, const gpuhal_gguf_tensor *tensor,
                              gpuhal_tensor_request *wish) {
    wish->skip = tensor->index != *(uint32_t *)index;
    return GPUHAL_OK;
}

static gpuhal_status save(const gpuhal_weight *weight, const char *path) {
    enum { STEP = 16 << 20 };
    uint64_t size = gpuhal_weight_get_info(weight)->size;
    cli_output output;
    if (strcmp(path, "-") == 0)
        output = cli_output_to_stdout();
    else
        CLI_TRY(cli_output_open(path, &output));
    void *bytes = malloc(STEP);
    gpuhal_status status = bytes ? GPUHAL_OK : cli_out_of_memory();
    while (status == GPUHAL_OK && !output.error && output.size < size) {
        size_t step = size - output.size < STEP ? size - output.size : STEP;
        status = gpuhal_weight_read(weight, bytes, output.size, step);
        if (status == GPUHAL_OK)
            cli_output_write(&output, bytes, step);
    }
    free(bytes);
    return cli_output_close(&output, status);
}

static void write_json(const request *asked, const gpuhal_weight *weight) {
    const gpuhal_weight_info *info = gpuhal_weight_get_info(weight);
    cli_json json = {.stream = stdout};
    cli_json_begin_object(&json, NULL);
    cli_json_string(&json, "device", gpuhal_device_get_info(gpuhal_weight_device(weight))->id);
    cli_json_string(&json, "name", asked->name);
    cli_json_string(&json, "type", gpuhal_type_get_info(info->type)->name);
    cli_json_unsigned_array(&json, "shape", info->shape, info->rank);
    cli_json_unsigned(&json, "bytes", info->size);
    cli_json_end_object(&json);
}

typedef struct handles {
    gpuhal_gguf *file;
    gpuhal_device *device;
    gpuhal_model *model;
} handles;

static gpuhal_status dump(const request *asked, handles *held) {
    uint32_t index = 0;
    CLI_TRY(gpuhal_gguf_open(asked->path, &held->file));
    CLI_TRY(cli_output_check(strcmp(asked->output, "-") == 0 ? "/dev/stdout" : asked->output,
                             held->file));
    CLI_TRY(find_tensor(held->file, asked, &index));
    CLI_TRY(cli_open_device(asked->device, 0, &held->device));
    CLI_TRY(
        gpuhal_model_load(held->device,
                          GPUHAL_DESC(gpuhal_load_desc, .file = held->file, .flags = asked->flags,
                                      .expansion = (gpuhal_expansion)asked->expansion,
                                      .expand_on = (gpuhal_expansion_place)asked->place,
                                      .filter = keep_one, .user = &index),
                          &held->model));
    gpuhal_weight *weight = NULL;
    CLI_TRY(gpuhal_model_weight_at(held->model, index, &weight));
    CLI_TRY(save(weight, asked->output));
    if (asked->json)
        write_json(asked, weight);
    return GPUHAL_OK;
}

int command_dump(int argc, char **argv) {
    request asked = parse(argc, argv);
    handles held = {0};
    int exit_status = cli_report(dump(&asked, &held));
    gpuhal_model_release(held.model);
    gpuhal_device_release(held.device);
    gpuhal_gguf_release(held.file);
    return exit_status;
}
