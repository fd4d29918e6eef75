#include "endings.h"

#include "sentencepiece.h"

#define FIM_PAD "tokenizer.ggml.fim_pad_token_id"
#define FIM_REPOSITORY "tokenizer.ggml.fim_rep_token_id"
#define FIM_SEPARATOR "tokenizer.ggml.fim_sep_token_id"

static const char *const declaring_keys[] = {
    "tokenizer.ggml.eos_token_id",
    "tokenizer.ggml.eos_token_ids", /* Ollama's list */
    "tokenizer.ggml.eot_token_id",
    "tokenizer.ggml.eom_token_id",
    FIM_PAD, /* a model that fills in code ends with one of these three */
    FIM_REPOSITORY,
    FIM_SEPARATOR,
};

typedef struct known_ending {
    const char *text;
    const char *unless_key; /* a file with this key has said which token plays the part */
} known_ending;

/* Those at which llama.cpp stops, and which files have therefore come to rely on. */
static const known_ending known_endings[] = {
    {"</s>"},
    {"<EOT>"},
    {"<end_of_turn>"},
    {"<end_of_utterance>"},
    {"<eos>"},
    {"<turn|>"},
    {"<|calls|>"},
    {"<|call|>"},
    {"<|end_of_text|>"},
    {"<|endoftext|>"},
    {"<|end|>"},
    {"<|eom_id|>"},
    {"<|eot_id|>"},
    {"<|flush|>"},
    {"<|im_end|>"},
    {"<|return|>"},
    {"<|tool_response>"},
    {u8"<\uff5cend\u2581of\u2581sentence\uff5c>"},
    {"[EOS]"},
    {"[EOT]"},
    {"[e~["},
    {"_<EOT>"},
    {"<PAD>", FIM_PAD},
    {"<fim-pad>", FIM_PAD},
    {"<fim_pad>", FIM_PAD},
    {"<|fim_pad|>", FIM_PAD},
    {"[PAD]", FIM_PAD},
    {"<REPO>", FIM_REPOSITORY},
    {"<fim-repo>", FIM_REPOSITORY},
    {"<reponame>", FIM_REPOSITORY},
    {"<|fim_repo|>", FIM_REPOSITORY},
    {"<|repo_name|>", FIM_REPOSITORY},
    {"<|file_sep|>", FIM_SEPARATOR},
};

static const known_ending *find_known(span text) {
    for (size_t i = 0; text.size > 0 && i < CLI_COUNT(known_endings); i++)
        if (text.data[0] == known_endings[i].text[0] && span_is(text, known_endings[i].text))
            return &known_endings[i];
    return NULL;
}

bool is_ending_text(span text) {
    return find_known(text) != NULL;
}

static bool has_token(const gpuhal_gguf_array *tokens, const char *text) {
    const span *texts = tokens->items;
    for (size_t id = 0; id < tokens->count; id++)
        if (span_is(texts[id], text))
            return true;
    return false;
}

/* Converters write -1, signed or not, for a token that the model lacks. */
static void add(endings *ends, int64_t id) {
    if (id >= 0 && id < ends->count)
        ends->is_end[id] = true;
}

static void add_known(endings *ends, const gpuhal_gguf *file, const gpuhal_gguf_array *tokens) {
    /* In gpt-oss's and Solar's formats <|end|> closes one message of several in a turn, and in
     * Gemma 4 </s> is an HTML tag. Their other tokens tell those vocabularies apart. */
    bool has_messages = (has_token(tokens, "<|call|>") || has_token(tokens, "<|calls|>")) &&
                        (has_token(tokens, "<|return|>") || has_token(tokens, "<|flush|>"));
    bool has_html = has_token(tokens, "<|tool_response>");
    const span *texts = tokens->items;
    for (size_t id = 0; id < tokens->count; id++) {
        const known_ending *known = find_known(texts[id]);
        if (!known || (known->unless_key && gpuhal_gguf_find(file, known->unless_key)))
            continue;
        if (!(has_messages && span_is(texts[id], "<|end|>")) &&
            !(has_html && span_is(texts[id], "</s>")))
            add(ends, (int64_t)id);
    }
}

static gpuhal_status add_declared(endings *ends, const gpuhal_gguf *file, const char *key) {
    const gpuhal_gguf_value *value = gpuhal_gguf_find(file, key);
    int64_t id = NO_TOKEN;
    if (!value || value->type != GPUHAL_GGUF_ARRAY) {
        CLI_TRY(optional(gpuhal_gguf_get_i64(file, key, &id)));
        add(ends, id);
        return GPUHAL_OK;
    }
    for (size_t i = 0; i < value->as.array.count; i++) {
        if (gpuhal_gguf_array_i64(&value->as.array, i, &id) != GPUHAL_OK)
            return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "%s does not hold token ids", key);
        add(ends, id);
    }
    return GPUHAL_OK;
}

gpuhal_status endings_read(endings *ends, const gpuhal_gguf *file, uint32_t count) {
    *ends = (endings){calloc(count, sizeof *ends->is_end), count};
    if (!ends->is_end)
        return cli_out_of_memory();
    for (size_t i = 0; i < CLI_COUNT(declaring_keys); i++)
        CLI_TRY(add_declared(ends, file, declaring_keys[i]));

    span model = span_of("none");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, "tokenizer.ggml.model", &model)));
    if (span_is(model, "llama") && !gpuhal_gguf_find(file, "tokenizer.ggml.eos_token_id"))
        add(ends, SENTENCEPIECE_EOS);

    gpuhal_gguf_array tokens = {0};
    CLI_TRY(optional(gpuhal_gguf_get_array(file, "tokenizer.ggml.tokens", &tokens)));
    if (tokens.type == GPUHAL_GGUF_STRING)
        add_known(ends, file, &tokens);
    return GPUHAL_OK;
}
