#include "pretokenizer.h"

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

typedef struct word_rules {
    const char *names[5];
    const char *pattern;
    bool is_llama3;
} word_rules;

static const word_rules known_rules[] = {
    {{"gpt-2"}, GPT2_WORDS(" ?\\p{N}+", "\\s+(?!\\S)")},
    /* Digits are cut out first, so the spaces before one end their own stretch of text. */
    {{"smollm"}, GPT2_WORDS("\\p{N}", "\\s+(?![^\\s\\p{N}])")},
    {{"llama-bpe", "llama3", "llama-v3", "falcon3"}, GPT4_WORDS("\\p{N}{1,3}"), true},
    {{"qwen2", "deepseek-r1-qwen"}, GPT4_WORDS("\\p{N}")},
};

struct pretokenizer {
    const word_rules *rules;
    pcre2_code *pattern;
    pcre2_match_context *limits;
    pcre2_match_data *match;
};

/* `text` is valid UTF-8. PCRE2 would check the rest of it again for every word. */
static gpuhal_status split_valid(pretokenizer *p, span text, word_taker take, void *user) {
    while (text.size > 0) {
        int result = pcre2_match(p->pattern, (PCRE2_SPTR)text.data, text.size, 0,
                                 PCRE2_NO_UTF_CHECK, p->match, p->limits);
        if (result < 0)
            return gpuhal_fail(GPUHAL_ERROR_LIMIT, "PCRE2 failed with error %d", result);
        size_t size = pcre2_get_ovector_pointer(p->match)[1];
        CLI_TRY(take(user, (span){text.data, size}));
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

gpuhal_status pretokenizer_split(pretokenizer *p, span text, word_taker take, void *user) {
    while (text.size > 0) {
        span valid = valid_prefix(text);
        CLI_TRY(valid.size > 0 ? split_valid(p, valid, take, user)
                               : take(user, (span){text.data, 1}));
        text = span_after(text, valid.size > 0 ? valid.size : 1);
    }
    return GPUHAL_OK;
}

static const word_rules *find_rules(span name) {
    for (size_t i = 0; i < CLI_COUNT(known_rules); i++)
        for (const char *const *known = known_rules[i].names; *known; known++)
            if (span_is(name, *known))
                return &known_rules[i];
    return NULL;
}

gpuhal_status pretokenizer_create(span name, pretokenizer **created) {
    pretokenizer *p = *created = calloc(1, sizeof *p);
    if (!p)
        return cli_out_of_memory();
    p->rules = find_rules(name);
    if (!p->rules)
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "unknown pre-tokenizer " NAME_FORMAT
                           " in tokenizer.ggml.pre (known: gpt-2, smollm, llama-bpe, qwen2)",
                           NAME_ARGUMENTS(name));

    int error;
    PCRE2_SIZE error_offset;
    p->pattern = pcre2_compile((PCRE2_SPTR)p->rules->pattern, PCRE2_ZERO_TERMINATED,
                               PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &error_offset, NULL);
    if (!p->pattern)
        return gpuhal_fail(GPUHAL_ERROR_SYSTEM, "PCRE2 refused a pattern with error %d", error);
    p->match = pcre2_match_data_create(1, NULL);
    p->limits = pcre2_match_context_create(NULL);
    if (!p->match || !p->limits)
        return cli_out_of_memory();
    pcre2_set_match_limit(p->limits, UINT32_MAX); /* a run of spaces takes a step for each */
    return GPUHAL_OK;
}

void pretokenizer_release(pretokenizer *p) {
    if (!p)
        return;
    pcre2_match_context_free(p->limits);
    pcre2_match_data_free(p->match);
    pcre2_code_free(p->pattern);
    free(p);
}

bool pretokenizer_is_llama3(const pretokenizer *p) {
    return p->rules->is_llama3;
}
