#include "bpe.h"

#include "merge.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Each pattern matches at every character, so the words tile the text. */
#define CONTRACTIONS "'s|'t|'re|'ve|'m|'ll|'d"
#define SYMBOLS " ?[^\\s\\p{L}\\p{N}]+"
#define GPT2_WORDS(numbers, spaces) \
    CONTRACTIONS "| ?\\p{L}+|" numbers "|" SYMBOLS "|" spaces "|\\s+"
#define GPT4_WORDS(numbers)                                                    \
    "(?i:" CONTRACTIONS ")|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" numbers "|" SYMBOLS \
    "[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

typedef struct pretokenizer {
    const char *names[5];
    const char *pattern;
    bool llama3_rules; /* a word that is a token skips the merges, and prompts start with BOS */
} pretokenizer;

static const pretokenizer pretokenizers[] = {
    {{"gpt-2"}, GPT2_WORDS(" ?\\p{N}+", "\\s+(?!\\S)")},
    /* Digits are cut out first, so the spaces before one end their own stretch of text. */
    {{"smollm"}, GPT2_WORDS("\\p{N}", "\\s+(?![^\\s\\p{N}])")},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3"}, GPT4_WORDS("\\p{N}{1,3}"), true},
    {{"qwen2", "deepseek-r1-qwen"}, GPT4_WORDS("\\p{N}")},
};

struct bpe {
    const vocabulary *vocab;
    const pretokenizer *rules;
    lookup merges; /* "left right", best first */
    pcre2_code *pattern;
    pcre2_match_context *limits;
    pcre2_match_data *match;
};

typedef struct encoder {
    const bpe *coder;
    token_list *tokens;
    char *spelling, *merge_key; /* each has room for the whole text, spelt */
} encoder;

/* Bytes that Latin-1 can print spell themselves; the other 68 take U+0100 onwards, in order. */
static uint32_t spell(uint8_t byte) {
    if (byte <= 0x20)
        return 0x100 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121 + (byte - 0x7f);
    return byte == 0xad ? 0x143 : byte;
}

static uint32_t unspell(uint32_t code) {
    if (code < 0x100 || code > 0x143)
        return code;
    return code == 0x143 ? 0xad : code <= 0x120 ? code - 0x100 : code - 0x121 + 0x7f;
}

size_t bpe_decode(span spelling, char *bytes) {
    size_t count = 0;
    while (spelling.size > 0) {
        uint32_t code = 0;
        size_t size = cli_decode_utf8(spelling.data, spelling.size, &code);
        bool is_byte = size > 0 && unspell(code) < 0x100; /* anything else is kept as it is */
        bytes[count++] = (char)(is_byte ? unspell(code) : (uint8_t)spelling.data[0]);
        spelling = span_after(spelling, is_byte ? size : 1);
    }
    return count;
}

static bool merge_rank(void *user, span left, span right, double *rank) {
    encoder *e = user;
    memcpy(e->merge_key, left.data, left.size);
    e->merge_key[left.size] = ' ';
    memcpy(e->merge_key + left.size + 1, right.data, right.size);
    *rank = lookup_find(&e->coder->merges, (span){e->merge_key, left.size + 1 + right.size});
    return *rank >= 0;
}

/* Some vocabularies lack a few control bytes; as in training, those are left out. */
static gpuhal_status add_piece(void *user, span piece) {
    encoder *e = user;
    int32_t id = lookup_find(&e->coder->vocab->ids, piece);
    return id == NO_TOKEN ? GPUHAL_OK : token_list_add(e->tokens, id);
}

static gpuhal_status encode_word(encoder *e, span word) {
    span spelt = {e->spelling, 0};
    for (size_t i = 0; i < word.size; i++) {
        uint32_t code = spell((uint8_t)word.data[i]);
        if (code >= 0x80)
            e->spelling[spelt.size++] = (char)(0xc0 | code >> 6);
        e->spelling[spelt.size++] = (char)(code < 0x80 ? code : 0x80 | (code & 0x3f));
    }
    if (e->coder->rules->llama3_rules && lookup_find(&e->coder->vocab->ids, spelt) != NO_TOKEN)
        return add_piece(e, spelt);
    return merge_pieces(spelt, &(merge_rules){merge_rank, add_piece, e});
}

/* `text` is valid UTF-8. PCRE2 would check the rest of it again for every word. */
static gpuhal_status encode_words(encoder *e, span text) {
    const bpe *coder = e->coder;
    while (text.size > 0) {
        int result = pcre2_match(coder->pattern, (PCRE2_SPTR)text.data, text.size, 0,
                                 PCRE2_NO_UTF_CHECK, coder->match, coder->limits);
        if (result < 0)
            return gpuhal_fail(GPUHAL_ERROR_LIMIT, "PCRE2 failed with error %d", result);
        size_t size = pcre2_get_ovector_pointer(coder->match)[1];
        CLI_TRY(encode_word(e, (span){text.data, size}));
        text = span_after(text, size);
    }
    return GPUHAL_OK;
}

static span valid_prefix(span text) {
    size_t valid = 0, size;
    while (valid < text.size && (size = character_size(span_after(text, valid))) > 0)
        valid += size;
    return (span){text.data, valid};
}

/* Each byte of broken UTF-8 is a word of its own. */
static gpuhal_status encode_text(encoder *e, span text) {
    while (text.size > 0) {
        span valid = valid_prefix(text);
        CLI_TRY(valid.size > 0 ? encode_words(e, valid) : encode_word(e, (span){text.data, 1}));
        text = span_after(text, valid.size > 0 ? valid.size : 1);
    }
    return GPUHAL_OK;
}

gpuhal_status bpe_encode(bpe *coder, span text, token_list *tokens) {
    char *scratch = calloc(text.size + 1, 4);
    if (!scratch)
        return cli_out_of_memory();
    gpuhal_status status =
        encode_text(&(encoder){coder, tokens, scratch, scratch + 2 * text.size}, text);
    free(scratch);
    return status;
}

static const pretokenizer *find_pretokenizer(span name) {
    for (size_t i = 0; i < CLI_COUNT(pretokenizers); i++)
        for (const char *const *known = pretokenizers[i].names; *known; known++)
            if (span_is(name, *known))
                return &pretokenizers[i];
    return NULL;
}

static gpuhal_status prepare(bpe *coder, const gpuhal_gguf *file) {
    span name = span_of("gpt-2");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, "tokenizer.ggml.pre", &name)));
    coder->rules = find_pretokenizer(name);
    if (!coder->rules)
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "unknown pre-tokenizer " NAME_FORMAT
                           " (known: gpt-2, smollm, llama-bpe, qwen2)",
                           NAME_ARGUMENTS(name));
    int32_t merge_count;
    CLI_TRY(read_strings(file, "tokenizer.ggml.merges", &coder->merges, &merge_count));

    int error;
    PCRE2_SIZE error_offset;
    coder->pattern =
        pcre2_compile((PCRE2_SPTR)coder->rules->pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &error_offset, NULL);
    if (!coder->pattern)
        return gpuhal_fail(GPUHAL_ERROR_SYSTEM, "PCRE2 refused a pattern with error %d", error);
    coder->match = pcre2_match_data_create(1, NULL);
    coder->limits = pcre2_match_context_create(NULL);
    if (!coder->match || !coder->limits)
        return cli_out_of_memory();
    pcre2_set_match_limit(coder->limits, UINT32_MAX); /* a run of spaces takes a step for each */
    return GPUHAL_OK;
}

gpuhal_status bpe_create(const gpuhal_gguf *file, const vocabulary *vocab, bpe **created) {
    bpe *coder = calloc(1, sizeof *coder);
    if (!coder)
        return cli_out_of_memory();
    coder->vocab = vocab;
    gpuhal_status status = prepare(coder, file);
    if (status == GPUHAL_OK)
        *created = coder;
    else
        bpe_release(coder);
    return status;
}

void bpe_release(bpe *coder) {
    if (!coder)
        return;
    pcre2_match_context_free(coder->limits);
    pcre2_match_data_free(coder->match);
    pcre2_code_free(coder->pattern);
    free(coder->merges.slots);
    free(coder);
}

bool bpe_adds_bos(const bpe *coder) {
    return coder->rules->llama3_rules;
}
