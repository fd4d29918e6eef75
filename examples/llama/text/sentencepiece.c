#include "sentencepiece.h"

#include "merge.h"

enum { SPACE_SIZE = 3 };
static const char space[SPACE_SIZE] = {'\xe2', '\x96', '\x81'};

typedef struct encoder {
    const vocabulary *vocab;
    token_list *tokens;
} encoder;

static bool merge_cost(void *user, span left, span right, double *cost) {
    const encoder *e = user;
    int32_t id = lookup_find(&e->vocab->ids, (span){left.data, left.size + right.size});
    if (id != NO_TOKEN)
        *cost = -vocabulary_score(e->vocab, id);
    return id != NO_TOKEN;
}

static gpuhal_status add_bytes(const encoder *e, span piece) {
    for (size_t i = 0; i < piece.size; i++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", (uint8_t)piece.data[i]);
        int32_t id = lookup_find(&e->vocab->ids, span_of(name));
        if (id == NO_TOKEN && e->vocab->unknown == NO_TOKEN)
            return gpuhal_fail(GPUHAL_ERROR_BAD_FILE, "the vocabulary has no token for %s", name);
        if (id == NO_TOKEN)
            return token_list_add(e->tokens, e->vocab->unknown);
        CLI_TRY(token_list_add(e->tokens, id));
    }
    return GPUHAL_OK;
}

static gpuhal_status add_piece(void *user, span piece) {
    const encoder *e = user;
    int32_t id = lookup_find(&e->vocab->ids, piece);
    return id != NO_TOKEN ? token_list_add(e->tokens, id) : add_bytes(e, piece);
}

static size_t spell(char byte, char *spelling) {
    size_t size = byte == ' ' ? SPACE_SIZE : 1;
    memcpy(spelling, byte == ' ' ? space : &byte, size);
    return size;
}

gpuhal_status sentencepiece_encode(const vocabulary *vocab, span text, bool add_space,
                                   token_list *tokens) {
    char *spelling = calloc(text.size + 1, SPACE_SIZE);
    if (!spelling)
        return cli_out_of_memory();
    size_t size = add_space ? spell(' ', spelling) : 0;
    for (size_t i = 0; i < text.size; i++)
        size += spell(text.data[i], spelling + size);
    merge_rules rules = {merge_cost, add_piece, &(encoder){vocab, tokens}};
    gpuhal_status status = merge_pieces((span){spelling, size}, &rules);
    free(spelling);
    return status;
}

size_t sentencepiece_decode(const vocabulary *vocab, int32_t id, char *bytes) {
    span text = vocab->texts[id];
    if (vocabulary_kind(vocab, id) == TOKEN_BYTE && text.size == strlen("<0x00>")) {
        bytes[0] = (char)strtol(text.data + 1, NULL, 16);
        return 1;
    }
    size_t count = 0;
    while (text.size > 0) {
        bool is_space = text.size >= SPACE_SIZE && memcmp(text.data, space, SPACE_SIZE) == 0;
        bytes[count++] = (char)(is_space ? ' ' : text.data[0]);
        text = span_after(text, is_space ? SPACE_SIZE : 1);
    }
    return count;
}
