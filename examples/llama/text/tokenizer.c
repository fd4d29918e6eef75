#include "tokenizer.h"

#include "bpe.h"
#include "endings.h"
#include "sentencepiece.h"

#include <ctype.h>

enum { MAX_SPECIAL_SIZE = 255 }; /* bounds the search for special tokens at each byte */

struct tokenizer {
    vocabulary vocab;
    bpe *bpe; /* NULL for SentencePiece */
    bool add_bos, add_eos, add_space;
    bool is_phi3;
    bool has_special[256][MAX_SPECIAL_SIZE + 1]; /* by first byte, then size */
    char *decoded;
};

static bool is_special(const tokenizer *t, int32_t id) {
    token_kind kind = vocabulary_kind(&t->vocab, id);
    if (kind == TOKEN_CONTROL || kind == TOKEN_USER_DEFINED || kind == TOKEN_UNKNOWN)
        return true;
    /* Some converters typed the endings as words. Qwen's </s> really is one. */
    span text = t->vocab.texts[id];
    return is_ending_text(text) && (id == t->vocab.eos || !span_is(text, "</s>"));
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

/* Phi-3 was trained without the white space that follows its chat markers. */
static span after_special(const tokenizer *t, span text, int32_t id) {
    span marker = t->vocab.texts[id];
    bool strips = t->is_phi3 && !span_is(marker, "<unk>") && !span_is(marker, "<s>") &&
                  !span_is(marker, "<|endoftext|>");
    text = span_after(text, marker.size);
    while (strips && text.size > 0 && isspace((uint8_t)text.data[0]))
        text = span_after(text, 1);
    return text;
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
        text = after_special(t, span_after(text, plain), special);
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
    return t->add_eos ? token_list_add(tokens, vocab->eos) : GPUHAL_OK;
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

static gpuhal_status check_added(bool is_added, int32_t id, const char *role) {
    if (!is_added || id != NO_TOKEN)
        return GPUHAL_OK;
    return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                       "prompts need a token that tokenizer.ggml.%s_token_id does not name", role);
}

gpuhal_status tokenizer_check_encoding(const tokenizer *t, const gpuhal_gguf *file) {
    CLI_TRY(refuse_if_set(file, "tokenizer.ggml.normalizer.lowercase"));
    CLI_TRY(refuse_if_set(file, "tokenizer.ggml.normalizer.strip_accents"));
    CLI_TRY(refuse_if_set(file, "tokenizer.ggml.precompiled_charsmap"));
    CLI_TRY(refuse_if_set(file, "tokenizer.ggml.remove_extra_whitespaces"));
    if (t->bpe && !bpe_can_encode(t->bpe))
        return gpuhal_fail(
            GPUHAL_ERROR_UNSUPPORTED,
            "the file lacks tokenizer.ggml.pre, which says how to split text into words");
    CLI_TRY(check_added(t->add_bos, t->vocab.bos, "bos"));
    CLI_TRY(check_added(t->add_eos, t->vocab.eos, "eos"));

    /* GGUF lets a file leave these two out. */
    if (t->vocab.kinds.count == 0)
        fputs("warning: the file lacks tokenizer.ggml.token_type, so special tokens in the prompt "
              "may be read as text\n",
              stderr);
    if (!t->bpe && t->vocab.scores.count == 0)
        fputs("warning: the file lacks tokenizer.ggml.scores, so the prompt's letters join from "
              "the left\n",
              stderr);
    /* Converters copy it from a setting that the trained tokenizer may not have used. */
    if (t->bpe && t->add_space)
        fputs("warning: tokenizer.ggml.add_space_prefix is not applied to byte-level BPE\n",
              stderr);
    return GPUHAL_OK;
}

/* No key holds that model's way with white space, so its name has to tell. */
static gpuhal_status recognise_phi3(tokenizer *t, const gpuhal_gguf *file) {
    span name = span_of("");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, "general.name", &name)));
    char lower[256] = "";
    for (size_t i = 0; i < name.size && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((uint8_t)name.data[i]);
    t->is_phi3 = strstr(lower, "phi-3") || strstr(lower, "phi3");
    return GPUHAL_OK;
}

static gpuhal_status prepare_model(tokenizer *t, const gpuhal_gguf *file) {
    span model = span_of("none");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, "tokenizer.ggml.model", &model)));
    if (span_is(model, "llama")) {
        t->vocab = (vocabulary){
            .unknown = SENTENCEPIECE_UNKNOWN, .bos = SENTENCEPIECE_BOS, .eos = SENTENCEPIECE_EOS};
        t->add_bos = t->add_space = true;
        CLI_TRY(recognise_phi3(t, file));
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
