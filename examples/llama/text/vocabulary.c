#include "vocabulary.h"

gpuhal_status read_strings(const gpuhal_gguf *file, const char *key, lookup *table,
                           int32_t *count) {
    gpuhal_gguf_array array;
    CLI_TRY(gpuhal_gguf_get_array(file, key, &array));
    if (array.count > 0 && array.type != GPUHAL_GGUF_STRING)
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s does not hold strings", key);
    *count = (int32_t)array.count; /* the reader's limit is far lower */
    return lookup_build(table, array.items, *count);
}

static gpuhal_status read_numbers(const gpuhal_gguf *file, const char *key, int32_t count,
                                  gpuhal_gguf_array *array) {
    double first;
    CLI_TRY(optional(gpuhal_gguf_get_array(file, key, array)));
    if (array->count > 0 &&
        (array->count < (size_t)count || gpuhal_gguf_array_f64(array, 0, &first) != GPUHAL_OK))
        return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s lacks a number for each token", key);
    return GPUHAL_OK;
}

/* Keeps *id if the key is absent. Converters write -1, signed or not, for a token that the model
 * lacks. */
static gpuhal_status read_token_id(const gpuhal_gguf *file, const char *key, int32_t count,
                                   int32_t *id) {
    int64_t found = *id;
    CLI_TRY(optional(gpuhal_gguf_get_i64(file, key, &found)));
    *id = found >= 0 && found < count ? (int32_t)found : NO_TOKEN;
    return GPUHAL_OK;
}

gpuhal_status vocabulary_read(vocabulary *vocab, const gpuhal_gguf *file) {
    CLI_TRY(read_strings(file, "tokenizer.ggml.tokens", &vocab->ids, &vocab->count));
    vocab->texts = vocab->ids.keys;
    for (int32_t id = 0; id < vocab->count; id++)
        if (vocab->texts[id].size > vocab->longest)
            vocab->longest = vocab->texts[id].size;
    CLI_TRY(read_numbers(file, "tokenizer.ggml.token_type", vocab->count, &vocab->kinds));
    CLI_TRY(read_numbers(file, "tokenizer.ggml.scores", vocab->count, &vocab->scores));
    CLI_TRY(read_token_id(file, "tokenizer.ggml.bos_token_id", vocab->count, &vocab->bos));
    CLI_TRY(read_token_id(file, "tokenizer.ggml.eos_token_id", vocab->count, &vocab->eos));
    return read_token_id(file, "tokenizer.ggml.unknown_token_id", vocab->count, &vocab->unknown);
}

void vocabulary_free(vocabulary *vocab) {
    free(vocab->ids.slots);
}

token_kind vocabulary_kind(const vocabulary *vocab, int32_t id) {
    int64_t kind = TOKEN_NORMAL;
    if (vocab->kinds.count > 0)
        gpuhal_gguf_array_i64(&vocab->kinds, (size_t)id, &kind);
    return kind >= TOKEN_NORMAL && kind <= TOKEN_BYTE ? (token_kind)kind : TOKEN_NORMAL;
}

double vocabulary_score(const vocabulary *vocab, int32_t id) {
    double score = 0;
    if (vocab->scores.count > 0)
        gpuhal_gguf_array_f64(&vocab->scores, (size_t)id, &score);
    return score;
}
