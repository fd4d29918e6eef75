/* gpuhal-bench dequant: the host's decoders on one thread in the cache, then on many in memory. The
 * ceiling of each is memset over the same output. */
#include "common/random.h"
#include "contest.h"
#include "ggml.h"
#include "types.h"

#include <gpuhal/backend.h>

#include <stdlib.h>
#include <string.h>

enum { ROUNDS = CONTEST_MAX_ROUNDS, SWEEP_ROUNDS = 5 };
enum { WEIGHTS_A_SAMPLE = 1 << 22, CLEAR_BYTES = 1 << 18 };

typedef struct workload {
    gpuhal_context *context; /* NULL for the calling thread alone */
    gpuhal_dequantize_desc desc;
    uint64_t output_size;
    uint64_t repeats; /* calls in one timed turn */
    ggml_decoder peer;
} workload;

typedef struct settings {
    const char *type, *peer_path;
    uint64_t cache_weights, memory_weights;
    int sweep_output;
    cli_list threads;
    bool json;
} settings;

static const gpuhal_type output_types[] = {GPUHAL_TYPE_F32, GPUHAL_TYPE_F16, GPUHAL_TYPE_BF16};

/* Clearing one bit and setting another keeps every kind of scale finite, and floats normal. */
static void fill_blocks(uint8_t *bytes, uint64_t size) {
    uint64_t state = 1;
    for (uint64_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((cli_random(&state, 1) >> 56 & 0xbf) | 0x04);
}

static void *allocate(uint64_t size) {
    void *memory = NULL;
    return posix_memalign(&memory, 64, size) == 0 ? memory : NULL;
}

static void release_workload(workload *work) {
    free((void *)work->desc.input);
    free(work->desc.output);
}

static gpuhal_status prepare(workload *work, gpuhal_type type, gpuhal_type output, uint64_t count) {
    uint64_t input_size = 0;
    CLI_TRY(gpuhal_type_tensor_size(type, count, 1, &input_size));
    CLI_TRY(gpuhal_type_tensor_size(output, count, 1, &work->output_size));
    uint8_t *input = allocate(input_size);
    work->desc =
        *GPUHAL_DESC(gpuhal_dequantize_desc, .type = type, .output_type = output, .count = count,
                     .input = input, .output = allocate(work->output_size), .scale = 1);
    if (!input || !work->desc.output)
        return gpuhal_fail(GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "no memory for the weights");
    fill_blocks(input, input_size);
    return GPUHAL_OK;
}

static void clear_task(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    const workload *work = user;
    uint64_t left = work->output_size - index * CLEAR_BYTES;
    memset((char *)work->desc.output + index * CLEAR_BYTES, 1,
           left < CLEAR_BYTES ? left : CLEAR_BYTES);
}

static gpuhal_status run_once(workload *work, contender who) {
    if (who == OURS)
        return gpuhal_dequantize(work->context, &work->desc);
    if (who == PEER)
        work->peer(work->desc.input, work->desc.output, (int64_t)work->desc.count);
    else if (work->context)
        gpuhal_parallel_for(work->context, (work->output_size - 1) / CLEAR_BYTES + 1, clear_task,
                            work);
    else
        memset(work->desc.output, 1, work->output_size);
    return GPUHAL_OK;
}

static gpuhal_status take_turn(void *user, contender who) {
    workload *work = user;
    for (uint64_t i = 0, repeats = work->repeats; i < repeats; i++)
        CLI_TRY(run_once(work, who));
    return GPUHAL_OK;
}

/* Billions of weights a second. */
static gpuhal_status measure(workload *work, size_t rounds, double rates[CONTENDER_COUNT]) {
    double seconds[CONTENDER_COUNT];
    work->repeats = (WEIGHTS_A_SAMPLE - 1) / work->desc.count + 1;
    CLI_TRY(contest_run(take_turn, work, work->peer != NULL, rounds, seconds));
    for (contender who = OURS; who < CONTENDER_COUNT; who++)
        rates[who] = (double)(work->repeats * work->desc.count) / seconds[who] / 1e9;
    return GPUHAL_OK;
}

/* What is timed must equal the peer's values, or else one thread's. */
static gpuhal_status verify(workload *work) {
    workload other = *work;
    other.context = NULL;
    other.desc.output = allocate(work->output_size);
    if (!other.desc.output)
        return gpuhal_fail(GPUHAL_ERROR_OUT_OF_HOST_MEMORY, "no memory to check the result");
    gpuhal_status status = run_once(work, OURS);
    if (status == GPUHAL_OK)
        status = run_once(&other, work->peer ? PEER : OURS);
    if (status == GPUHAL_OK && memcmp(work->desc.output, other.desc.output, work->output_size) != 0)
        status = gpuhal_fail(GPUHAL_ERROR_BACKEND, "%s differs from %s",
                             gpuhal_type_get_info(work->desc.type)->name,
                             work->peer ? "ggml's values" : "one thread's values");
    free(other.desc.output);
    return status;
}

static gpuhal_status report(workload *work, size_t rounds, cli_json *json) {
    double rates[CONTENDER_COUNT];
    if (work->peer || work->context)
        CLI_TRY(verify(work));
    CLI_TRY(measure(work, rounds, rates));
    const char *type = gpuhal_type_get_info(work->desc.type)->name;
    const char *output = gpuhal_type_get_info(work->desc.output_type)->name;
    uint32_t threads = work->context ? gpuhal_context_thread_count(work->context) : 1;
    if (!json) {
        printf("%-8s %-5s %7u %8.2f %8.2f", type, output, threads, rates[OURS], rates[CEILING]);
        if (work->peer)
            printf(" %8.2f %6.2fx", rates[PEER], rates[OURS] / rates[PEER]);
        printf("\n");
        return GPUHAL_OK;
    }
    cli_json_begin_object(json, NULL);
    cli_json_string(json, "type", type);
    cli_json_string(json, "output", output);
    cli_json_unsigned(json, "threads", threads);
    cli_json_number(json, "weights_per_second", rates[OURS] * 1e9);
    cli_json_number(json, "ceiling_weights_per_second", rates[CEILING] * 1e9);
    cli_json_number(json, "ggml_weights_per_second", rates[PEER] * 1e9);
    cli_json_end_object(json);
    return GPUHAL_OK;
}

static gpuhal_status run_in_cache(const settings *set, gpuhal_type only, void *library,
                                  cli_json *json) {
    const gpuhal_type *types = all_types.items;
    gpuhal_status status = GPUHAL_OK;
    for (size_t i = 0; i < all_types.count && status == GPUHAL_OK; i++) {
        if (set->type && types[i] != only)
            continue;
        workload work = {.peer = ggml_library_decoder(library, types[i])};
        status = prepare(&work, types[i], GPUHAL_TYPE_F32, set->cache_weights);
        if (status == GPUHAL_OK)
            status = report(&work, ROUNDS, json);
        release_workload(&work);
    }
    return status;
}

static gpuhal_status run_sweep(const settings *set, gpuhal_type type, cli_json *json) {
    workload work = {0};
    gpuhal_status status =
        prepare(&work, type, output_types[set->sweep_output], set->memory_weights);
    for (uint32_t i = 0; i < set->threads.count && status == GPUHAL_OK; i++) {
        status = cli_create_context((uint32_t)set->threads.values[i], &work.context);
        if (status == GPUHAL_OK)
            status = report(&work, SWEEP_ROUNDS, json);
        gpuhal_context_release(work.context);
    }
    release_workload(&work);
    return status;
}

static gpuhal_status default_threads(cli_list *threads) {
    gpuhal_context *context = NULL;
    CLI_TRY(cli_create_context(0, &context));
    uint32_t all = gpuhal_context_thread_count(context);
    gpuhal_context_release(context);
    for (uint32_t count = 1; count < all; count *= 2)
        threads->values[threads->count++] = count;
    threads->values[threads->count++] = all;
    return GPUHAL_OK;
}

static gpuhal_status run_both(const settings *set, gpuhal_type type, void *library) {
    cli_json json = {.stream = stdout};
    if (set->json) {
        cli_json_begin_object(&json, NULL);
        cli_json_begin_array(&json, "in_cache");
    } else {
        printf("Billions of weights a second\n%-8s %-5s %7s %8s %8s%s\nIn the cache:\n", "type",
               "to", "threads", "gpuhal", "ceiling", library ? "     ggml   ratio" : "");
    }
    gpuhal_status status = run_in_cache(set, type, library, set->json ? &json : NULL);
    if (set->json) {
        cli_json_end_array(&json);
        cli_json_begin_array(&json, "in_memory");
    } else {
        printf("In memory:\n");
    }
    if (status == GPUHAL_OK)
        status = run_sweep(set, type, set->json ? &json : NULL);
    if (set->json) {
        cli_json_end_array(&json);
        cli_json_end_object(&json);
    }
    return status;
}

int bench_dequant(int argc, char **argv) {
    const char *usage = "gpuhal-bench dequant";
    settings set = {.cache_weights = 4096, .memory_weights = 128 << 20, .sweep_output = 1};
    const cli_option options[] = {
        {"--type", "TYPE", "default: all in the cache, and Q4_K in memory", .text = &set.type},
        GGML_OPTION(&set.peer_path),
        {"--cache-weights", "N", "weights a call in the cache; default 4096", .may_be_small = true,
         .size = &set.cache_weights},
        {"--memory-weights", "N", "weights a call in memory; default 128M", .may_be_small = true,
         .size = &set.memory_weights},
        {"--as", "f32|f16|bf16", "the output in memory; default f16", .choice = &set.sweep_output},
        {"--threads", "N", "default: powers of two up to the cores", .numbers = &set.threads},
        CLI_JSON_OPTION(&set.json),
        {0},
    };
    cli_parse(usage, options, argc, argv);
    gpuhal_type type = GPUHAL_TYPE_Q4_K;
    if (set.type && gpuhal_type_from_name(set.type, &type) != GPUHAL_OK)
        cli_usage_error(usage, "%s", gpuhal_last_error());
    if (!set.cache_weights || !set.memory_weights || (set.cache_weights | set.memory_weights) % 256)
        cli_usage_error(usage, "a count of weights must be a positive multiple of 256");
    if (set.threads.count == 0 && default_threads(&set.threads) != GPUHAL_OK)
        return cli_fail("%s", gpuhal_last_error());

    void *library;
    gpuhal_status status = ggml_library_open(set.peer_path, &library);
    int result = cli_report(status == GPUHAL_OK ? run_both(&set, type, library) : status);
    ggml_library_close(library);
    return result;
}
