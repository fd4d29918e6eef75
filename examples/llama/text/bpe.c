#include "bpe.h"

#include "merge.h"
#include "pretokenizer.h"

struct bpe {
    const vocabulary *vocab;
    pretokenizer *words; /* NULL if the file names none */
    lookup merges;       /* "left right", best first */
};

typedef struct encoder {
    const bpe *coder;
    token_list *tokens;
    char *spelling, *merge_key; /* each has room for the whole text, spelt */
    size_t left_out;            /* bytes */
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
static gpuhal_status add_bytes(encoder *e, span piece) {
    while (piece.size > 0) {
        span spelt = {piece.data, character_size(piece)};
        int32_t id = lookup_find(&e->coder->vocab->ids, spelt);
        if (id == NO_TOKEN)
            e->left_out++;
        else
            CLI_TRY(token_list_add(e->tokens, id));
        piece = span_after(piece, spelt.size);
    }
    return GPUHAL_OK;
}

static gpuhal_status add_piece(void *user, span piece) {
    encoder *e = user;
    int32_t id = lookup_find(&e->coder->vocab->ids, piece);
    return id != NO_TOKEN ? token_list_add(e->tokens, id) : add_bytes(e, piece);
}

static gpuhal_status encode_word(void *user, span word) {
    encoder *e = user;
    span spelt = {e->spelling, 0};
    for (size_t i = 0; i < word.size; i++) {
        uint32_t code = spell((uint8_t)word.data[i]);
        if (code >= 0x80)
            e->spelling[spelt.size++] = (char)(0xc0 | code >> 6);
        e->spelling[spelt.size++] = (char)(code < 0x80 ? code : 0x80 | (code & 0x3f));
    }
    /* For Llama 3, a word that is a token skips the merges. */
    if (pretokenizer_is_llama3(e->coder->words) &&
        lookup_find(&e->coder->vocab->ids, spelt) != NO_TOKEN)
        return add_piece(e, spelt);
    return merge_pieces(spelt, &(merge_rules){merge_rank, add_piece, e});
}

gpuhal_status bpe_encode(bpe *coder, span text, token_list *tokens) {
    char *scratch = calloc(text.size + 1, 4);
    if (!scratch)
        return cli_out_of_memory();
    encoder e = {coder, tokens, scratch, scratch + 2 * text.size};
    gpuhal_status status = pretokenizer_split(coder->words, text, encode_word, &e);
    if (e.left_out > 0)
        fprintf(stderr,
                "warning: the vocabulary has no token for %zu bytes of the prompt, which are left "
                "out\n",
                e.left_out);
    free(scratch);
    return status;
}

static gpuhal_status prepare(bpe *coder, const gpuhal_gguf *file) {
    span name = span_of("");
    CLI_TRY(optional(gpuhal_gguf_get_string(file, "tokenizer.ggml.pre", &name)));
    if (name.size > 0)
        CLI_TRY(pretokenizer_create(name, &coder->words));
    int32_t merge_count;
    return read_strings(file, "tokenizer.ggml.merges", &coder->merges, &merge_count);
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
    pretokenizer_release(coder->words);
    free(coder->merges.slots);
    free(coder);
}

bool bpe_can_encode(const bpe *coder) {
    return coder->words != NULL;
}

bool bpe_adds_bos(const bpe *coder) {
    return coder->words && pretokenizer_is_llama3(coder->words);
}
