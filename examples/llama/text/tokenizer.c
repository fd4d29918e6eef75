#include "tokenizer.h"

#include "bpe.h"
#include "sentencepiece.h"

enum { MAX_SPECIAL_SIZE = 255 }; /* bounds the search for special tokens at each byte */

struct tokenizer {
    vocabulary vocab;
    bpe *bpe; /* NULL for SentencePiece */
    bool add_bos, add_eos, add_space;
    int32_t end_of_turn, end_of_message;
    bool has_special[256][MAX_SPECIAL_SIZE + 1]; /* by first byte, then size */
    char *decoded;
};

static bool is_special(const tokenizer *t, int32_t id) {
    token_kind kind = vocabulary_kind(&t->vocab, id);
    return kind == TOKEN_CONTROL || kind == TOKEN_USER_DEFINED || kind == TOKEN_UNKNOWN;
}

static void index_special_tokens(tokenizer *t) {
    for (int32_t id = 0; id < t->vocab.count; id++) {
        span text = t->vocab.texts[id];
        if (text.size > 0 && text.size <= MAX_SPECIAL_SIZE && is_special(t, id))
            t->has_special[(uint8_t)text.data[0]][text.size] = true;
    }
}

/* The longest special token that starts `text`. */
static int32_t find_special(const tokenizer *t, span text) {
    const bool *has_size = t->has_special[(uint8_t)text.data[0]];
    for (size_t size = text.size < MAX_SPECIAL_SIZE ? text.size : MAX_SPECIAL_SIZE; size; size--) {
        int32_t id =
            has_size[size] ? lookup_find(&t->vocab.ids, (span){text.data, size}) : NO_TOKEN;
        if (id != NO_TOKEN && is_special(t, id))
            return id;
    }
    return NO_TOKEN;
}

static gpuhal_status encode_plain(tokenizer *t, span text, token_list *tokens) {
    if (text.size == 0)
        return GPUHAL_OK;
    return t->bpe ? bpe_encode(t->bpe, text, tokens)
                  : sentencepiece_encode(&t->vocab, text, t->add_space, tokens);
}

gpuhal_status tokenizer_encode(tokenizer *t, span text, token_list *tokens) {
    for (size_t plain = 0; plain < text.size;) {
        int32_t special = find_special(t, span_after(text, plain));
        if (special == NO_TOKEN) {
            plain++;
            continue;
        }
        CLI_TRY(encode_plain(t, (span){text.data, plain}, tokens));
        CLI_TRY(token_list_add(tokens, special));
        text = span_after(text, plain + t->vocab.texts[special].size);
        plain = 0;
    }
    return encode_plain(t, text, tokens);
}

gpuhal_status tokenizer_encode_prompt(tokenizer *t, span text, token_list *tokens) {
    const vocabulary *vocab = &t->vocab;
    /* Chat templates write BOS out, and an empty prompt needs some token to follow. */
    bool wants_bos = text.size == 0 || (t->add_bos && find_special(t, text) != vocab->bos);
    if (wants_bos && vocab->bos != NO_TOKEN)
        CLI_TRY(token_list_add(tokens, vocab->bos));
    CLI_TRY(tokenizer_encode(t, text, tokens));
    return t->add_eos && vocab->eos != NO_TOKEN ? token_list_add(tokens, vocab->eos) : GPUHAL_OK;
}

span tokenizer_decode(tokenizer *t, int32_t id) {
    token_kind kind =
        id >= 0 && id < t->vocab.count ? vocabulary_kind(&t->vocab, id) : TOKEN_UNUSED;
    if (kind == TOKEN_CONTROL || kind == TOKEN_UNUSED)
        return span_of("");
    if (kind == TOKEN_USER_DEFINED)
        return t->vocab.texts[id];
    return (span){t->decoded, t->bpe ? bpe_decode(t->vocab.texts[id], t->decoded)
                                     : sentencepiece_decode(&t->vocab, id, t->decoded)};
}

bool tokenizer_is_end(const tokenizer *t, int32_t id) {
    /* Chat models have several, and their files often name only one. */
    static const char *const endings[] = {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>",
                                          "<|eot_id|>", "<|eom_id|>"};
    if (id < 0 || id >= t->vocab.count)
        return false;
    for (size_t i = 0; i < CLI_COUNT(endings); i++)
        if (span_is(t->vocab.texts[id], endings[i]))
            return true;
    return id == t->vocab.eos || id == t->end_of_turn || id == t->end_of_message;
}

static gpuhal_status prepare_model(tokenizer *t, const gpuhal_gguf *file) {
    span model = span_of("none");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, "tokenizer.ggml.model", &model)));
    if (span_is(model, "llama")) {
        t->vocab = (vocabulary){.unknown = 0, .bos = 1, .eos = 2};
        t->add_bos = t->add_space = true;
        return vocabulary_read(&t->vocab, file);
    }
    if (span_is(model, "gpt2")) {
        t->vocab = (vocabulary){.unknown = NO_TOKEN, .bos = NO_TOKEN, .eos = NO_TOKEN};
        CLI_TRY(vocabulary_read(&t->vocab, file));
        CLI_TRY(bpe_create(file, &t->vocab, &t->bpe));
        t->add_bos = bpe_adds_bos(t->bpe);
        return GPUHAL_OK;
    }
    if (span_is(model, "none") || span_is(model, "no_vocab"))
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED, "the file has no tokenizer");
    return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                       "unknown tokenizer " NAME_FORMAT " (known: gpt2, llama)",
                       NAME_ARGUMENTS(model));
}

static gpuhal_status prepare(tokenizer *t, const gpuhal_gguf *file) {
    CLI_TRY(prepare_model(t, file));
    CLI_TRY(optional(gpuhal_gguf_get_bool(file, "tokenizer.ggml.add_bos_token", &t->add_bos)));
    CLI_TRY(optional(gpuhal_gguf_get_bool(file, "tokenizer.ggml.add_eos_token", &t->add_eos)));
    CLI_TRY(optional(gpuhal_gguf_get_bool(file, "tokenizer.ggml.add_space_prefix", &t->add_space)));
    t->end_of_turn = t->end_of_message = NO_TOKEN;
    CLI_TRY(read_token_id(file, "tokenizer.ggml.eot_token_id", t->vocab.count, &t->end_of_turn));
    CLI_TRY(read_token_id(file, "tokenizer.ggml.eom_token_id", t->vocab.count, &t->end_of_message));
    index_special_tokens(t);
    t->decoded = malloc(t->vocab.longest + 1);
    return t->decoded ? GPUHAL_OK : cli_out_of_memory();
}

gpuhal_status tokenizer_create(const gpuhal_gguf *file, tokenizer **created) {
    tokenizer *t = calloc(1, sizeof *t);
    gpuhal_status status = t ? prepare(t, file) : cli_out_of_memory();
    if (status != GPUHAL_OK)
        tokenizer_release(t);
    *created = status == GPUHAL_OK ? t : NULL;
    return status;
}

void tokenizer_release(tokenizer *t) {
    if (!t)
        return;
    bpe_release(t->bpe);
    vocabulary_free(&t->vocab);
    free(t->decoded);
    free(t);
}
