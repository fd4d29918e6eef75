#include "merge.h"

/* A piece is stored at the offset of its first byte, so the next one is `size` further on. */
typedef struct piece {
    size_t size; /* zero once it has joined the piece before */
    size_t previous;
} piece;

typedef struct pair {
    double cost;
    size_t left;
    size_t size; /* of both pieces; it shows whether either has changed since */
} pair;

typedef struct merger {
    span text;
    const merge_rules *rules;
    piece *pieces;
    pair *heap;
    size_t heap_count;
} merger;

static bool goes_first(pair a, pair b) {
    return a.cost < b.cost || (a.cost == b.cost && a.left < b.left);
}

static void heap_push(merger *m, pair added) {
    size_t at = m->heap_count++;
    for (; at > 0 && goes_first(added, m->heap[(at - 1) / 2]); at = (at - 1) / 2)
        m->heap[at] = m->heap[(at - 1) / 2];
    m->heap[at] = added;
}

static pair heap_pop(merger *m) {
    pair first = m->heap[0], last = m->heap[--m->heap_count];
    size_t at = 0;
    for (size_t child = 1; child < m->heap_count; child = 2 * at + 1) {
        child += child + 1 < m->heap_count && goes_first(m->heap[child + 1], m->heap[child]);
        if (!goes_first(m->heap[child], last))
            break;
        m->heap[at] = m->heap[child];
        at = child;
    }
    m->heap[at] = last;
    return first;
}

static span piece_text(const merger *m, size_t at) {
    return (span){m->text.data + at, m->pieces[at].size};
}

static void consider_pair(merger *m, size_t left) {
    size_t right = left + m->pieces[left].size;
    pair found = {.left = left, .size = m->pieces[left].size + m->pieces[right].size};
    if (right < m->text.size &&
        m->rules->cost(m->rules->user, piece_text(m, left), piece_text(m, right), &found.cost))
        heap_push(m, found);
}

static void split_into_characters(merger *m) {
    for (size_t at = 0, previous = 0; at < m->text.size; previous = at, at += m->pieces[at].size) {
        size_t size = character_size(span_after(m->text, at));
        m->pieces[at] = (piece){size > 0 ? size : 1, previous};
        if (at > 0)
            consider_pair(m, previous);
    }
}

static void join(merger *m, pair chosen) {
    piece *left = &m->pieces[chosen.left], *right = left + left->size;
    if (right->size == 0 || left->size + right->size != chosen.size)
        return;
    left->size = chosen.size;
    right->size = 0;
    m->pieces[chosen.left + chosen.size].previous = chosen.left;
    consider_pair(m, chosen.left);
    if (chosen.left > 0)
        consider_pair(m, left->previous);
}

static gpuhal_status merge(merger *m) {
    split_into_characters(m);
    while (m->heap_count > 0)
        join(m, heap_pop(m));
    for (size_t at = 0; at < m->text.size; at += m->pieces[at].size)
        CLI_TRY(m->rules->emit(m->rules->user, piece_text(m, at)));
    return GPUHAL_OK;
}

gpuhal_status merge_pieces(span text, const merge_rules *rules) {
    /* An empty piece marks the end. A join takes one pair off the heap and adds two at most. */
    merger m = {.text = text,
                .rules = rules,
                .pieces = calloc(text.size + 1, sizeof(piece)),
                .heap = calloc(text.size + 1, 2 * sizeof(pair))};
    gpuhal_status status = m.pieces && m.heap ? merge(&m) : cli_out_of_memory();
    free(m.pieces);
    free(m.heap);
    return status;
}
