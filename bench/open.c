/* gpuhal-bench open: the time to open and release a file in the page cache, as its vocabulary and
 * its tensor count grow tenfold. The ceiling is a plain read of the header. */
#include "common/gguf_output.h"
#include "common/random.h"
#include "contest.h"
#include "ggml.h"

#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 7, GROWTH = 10, MODEL_TENSORS = 300, TENSOR_WEIGHTS = 8 };

/* gguf_init_params, as ggml's gguf.h declares it. */
typedef struct peer_parameters {
    bool no_alloc;
    void **context;
} peer_parameters;

typedef struct peer {
    void *library;
    void *(*open)(const char *path, peer_parameters parameters);
    int64_t (*count_tensors)(const void *file);
    void (*release)(void *file);
} peer;

typedef struct workload {
    uint64_t tokens;
    uint64_t tensors;
    uint64_t header_size;
    double seconds[CONTENDER_COUNT];
} workload;

/* Each is followed by one ten times its size. */
enum { FEW_TOKENS, MANY_TOKENS, FEW_TENSORS, MANY_TENSORS, WORKLOAD_COUNT };

/* Words of 2 to 13 letters; a merge is one with a space in it. */
static void write_words(cli_gguf *file, const char *key, uint64_t count, bool is_merge) {
    uint64_t state = 1;
    cli_gguf_key_array(file, key, GPUHAL_GGUF_STRING, count);
    for (uint64_t i = 0; i < count; i++) {
        char text[16] = {0};
        uint64_t bits = cli_random(&state, 1);
        size_t length = 2 + (bits >> 60) % 12 + is_merge;
        for (size_t at = 0; at < length; at++)
            text[at] = (char)('a' + (bits >> (8 + 3 * at)) % 26);
        if (is_merge)
            text[length / 2] = ' ';
        cli_gguf_string(file, text);
    }
}

static gpuhal_status write_file(const char *path, workload *work) {
    static const float weights[TENSOR_WEIGHTS];
    static const int32_t normal_token = 1;
    cli_gguf file;
    CLI_TRY(cli_gguf_create(path, 3, work->tensors, &file));
    write_words(&file, "tokenizer.ggml.tokens", work->tokens, false);
    write_words(&file, "tokenizer.ggml.merges", work->tokens, true);
    cli_gguf_key_array(&file, "tokenizer.ggml.token_type", GPUHAL_GGUF_I32, work->tokens);
    for (uint64_t i = 0; i < work->tokens; i++)
        cli_output_write(&file.output, &normal_token, sizeof normal_token);
    for (uint64_t i = 0; i < work->tensors; i++) {
        char name[48];
        snprintf(name, sizeof name, "blk.%u.ffn_down.%u.weight", (unsigned)i / 8, (unsigned)i % 8);
        cli_gguf_record(&file, name, GPUHAL_TYPE_F32, TENSOR_WEIGHTS, 1);
    }
    work->header_size = file.output.size;
    for (uint64_t i = 0; i < work->tensors; i++) {
        cli_gguf_align(&file);
        cli_output_write(&file.output, weights, sizeof weights);
    }
    return cli_gguf_close(&file);
}

static gpuhal_status require_right(bool right, const char *who) {
    return right ? GPUHAL_OK : gpuhal_fail(GPUHAL_ERROR_IO, "%s did not read the test file", who);
}

static gpuhal_status open_ours(const char *path, const workload *work) {
    gpuhal_gguf *file = NULL;
    gpuhal_gguf_array tokens = {0};
    CLI_TRY(gpuhal_gguf_open(path, &file));
    bool right = gpuhal_gguf_get_array(file, "tokenizer.ggml.tokens", &tokens) == GPUHAL_OK &&
                 tokens.count == work->tokens &&
                 gpuhal_gguf_get_info(file)->tensor_count == work->tensors;
    gpuhal_gguf_release(file);
    return require_right(right, "gpuhal");
}

static gpuhal_status read_plainly(const char *path, const workload *work) {
    FILE *stream = fopen(path, "rb");
    void *header = malloc(work->header_size);
    bool right = stream && header && fread(header, work->header_size, 1, stream) == 1;
    free(header);
    if (stream)
        fclose(stream);
    return require_right(right, "fread");
}

static gpuhal_status open_peer(const char *path, const workload *work, const peer *ggml) {
    void *file = ggml->open(path, (peer_parameters){.no_alloc = true});
    bool right = file && (uint64_t)ggml->count_tensors(file) == work->tensors;
    if (file)
        ggml->release(file);
    return require_right(right, "ggml");
}

typedef struct course {
    const char *path;
    const workload *work;
    const peer *ggml;
} course;

static gpuhal_status take_turn(void *user, contender who) {
    const course *c = user;
    return who == OURS      ? open_ours(c->path, c->work)
           : who == CEILING ? read_plainly(c->path, c->work)
                            : open_peer(c->path, c->work, c->ggml);
}

static gpuhal_status measure(const char *path, workload *work, const peer *ggml) {
    CLI_TRY(write_file(path, work));
    return contest_run(take_turn, &(course){path, work, ggml}, ggml->library != NULL, ROUNDS,
                       work->seconds);
}

static gpuhal_status measure_all(workload *works, const peer *ggml) {
    const char *folder = getenv("TMPDIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/gpuhal-open-XXXXXX", folder && *folder ? folder : "/tmp");
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        return gpuhal_fail(GPUHAL_ERROR_IO, "cannot create %s", path);
    close(descriptor);
    gpuhal_status status = GPUHAL_OK;
    for (size_t i = 0; i < WORKLOAD_COUNT && status == GPUHAL_OK; i++)
        status = measure(path, &works[i], ggml);
    unlink(path);
    return status;
}

static gpuhal_status load_peer(const char *path, peer *ggml) {
    CLI_TRY(ggml_library_open(path, &ggml->library));
    if (ggml_library_find(ggml->library, "gguf_init_from_file", &ggml->open) &&
        ggml_library_find(ggml->library, "gguf_get_n_tensors", &ggml->count_tensors) &&
        ggml_library_find(ggml->library, "gguf_free", &ggml->release))
        return GPUHAL_OK;
    return gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "%s lacks ggml's GGUF functions", path);
}

static double growth_of(const workload *pair, contender who) {
    return pair[1].seconds[who] / pair[0].seconds[who];
}

static void write_json(const workload *works) {
    cli_json json = {.stream = stdout};
    cli_json_begin_object(&json, NULL);
    cli_json_begin_array(&json, "files");
    for (const workload *work = works; work < works + WORKLOAD_COUNT; work++) {
        cli_json_begin_object(&json, NULL);
        cli_json_unsigned(&json, "tokens", work->tokens);
        cli_json_unsigned(&json, "tensors", work->tensors);
        cli_json_unsigned(&json, "header_bytes", work->header_size);
        cli_json_number(&json, "seconds", work->seconds[OURS]);
        cli_json_number(&json, "ceiling_seconds", work->seconds[CEILING]);
        cli_json_number(&json, "ggml_seconds", work->seconds[PEER]);
        cli_json_end_object(&json);
    }
    cli_json_end_array(&json);
    cli_json_number(&json, "cost_of_10x_tokens", growth_of(works + FEW_TOKENS, OURS));
    cli_json_number(&json, "cost_of_10x_tensors", growth_of(works + FEW_TENSORS, OURS));
    cli_json_end_object(&json);
}

static void print_growth(const char *what, const workload *pair, bool has_peer) {
    printf("%-29s %8.1fx %8.1fx", what, growth_of(pair, OURS), growth_of(pair, CEILING));
    if (has_peer)
        printf(" %8.1fx", growth_of(pair, PEER));
    printf("\n");
}

static void print_table(const workload *works, bool has_peer) {
    printf("Milliseconds to open and release\n%9s %8s %10s %9s %9s%s\n", "tokens", "tensors",
           "header", "gpuhal", "ceiling", has_peer ? "      ggml    ratio" : "");
    for (const workload *work = works; work < works + WORKLOAD_COUNT; work++) {
        const double *seconds = work->seconds;
        printf("%9u %8u %10s %9.3f %9.3f", (unsigned)work->tokens, (unsigned)work->tensors,
               cli_format_size(work->header_size).text, seconds[OURS] * 1e3,
               seconds[CEILING] * 1e3);
        if (has_peer)
            printf(" %9.3f %7.1fx", seconds[PEER] * 1e3, seconds[PEER] / seconds[OURS]);
        printf("\n");
    }
    print_growth("Cost of 10x the tokens", works + FEW_TOKENS, has_peer);
    print_growth("Cost of 10x the tensors", works + FEW_TENSORS, has_peer);
}

int bench_open(int argc, char **argv) {
    const char *usage = "gpuhal-bench open";
    uint32_t tokens = 150000;
    uint32_t tensors = 1000;
    const char *peer_path = NULL;
    bool json = false;
    const cli_option options[] = {
        {"--tokens", "N", "tokens, and as many merges; default 150000", .number = &tokens},
        {"--tensors", "N", "tensors in the file with no vocabulary; default 1000",
         .number = &tensors},
        GGML_OPTION(&peer_path),
        CLI_JSON_OPTION(&json),
        {0},
    };
    cli_parse(usage, options, argc, argv);
    if (tokens > GPUHAL_GGUF_MAX_ARRAY_COUNT / GROWTH || tensors > GPUHAL_GGUF_MAX_TENSORS / GROWTH)
        cli_usage_error(usage, "ten times that many would pass the reader's limits");

    workload works[WORKLOAD_COUNT] = {
        [FEW_TOKENS] = {tokens, MODEL_TENSORS},
        [MANY_TOKENS] = {(uint64_t)GROWTH * tokens, MODEL_TENSORS},
        [FEW_TENSORS] = {0, tensors},
        [MANY_TENSORS] = {0, (uint64_t)GROWTH * tensors},
    };
    peer ggml = {0};
    gpuhal_status status = peer_path ? load_peer(peer_path, &ggml) : GPUHAL_OK;
    if (status == GPUHAL_OK)
        status = measure_all(works, &ggml);
    if (status == GPUHAL_OK && json)
        write_json(works);
    else if (status == GPUHAL_OK)
        print_table(works, peer_path != NULL);
    ggml_library_close(ggml.library);
    return cli_report(status);
}
