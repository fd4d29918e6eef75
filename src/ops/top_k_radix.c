#include "ops/top_k.h"

#include "platform/error.h"
#include "platform/numbers.h"

/* A workgroup selects from a run several times as long as k, so each round leaves a fraction. */
enum { SHORTEST_SELECTION = 1 << 12, LONGEST_SELECTION = 1 << 16, SHRINKAGE = 16 };

/* Each launch reads the candidates that the last wrote, and writes to the other half of scratch. */
typedef struct search {
    const ghal_op *op;
    ghal_tensor input;
    ghal_tensor labels; /* absent while the candidates are the whole row */
    uint32_t count;
    gpuhal_buffer *scratch;
    uint64_t half_size;
} search;

static const ghal_tensor absent;

static uint32_t selection_run(uint32_t k) {
    return (uint32_t)ghal_min(ghal_max((uint64_t)k * SHRINKAGE, SHORTEST_SELECTION),
                              LONGEST_SELECTION);
}

/* How many of `count` candidates a round of selection leaves. With a very large k it is no use. */
static uint32_t survivors(uint32_t count, uint32_t k) {
    uint32_t run = selection_run(k);
    return k > run / 2 ? count : count / run * k + (uint32_t)ghal_min(count % run, k);
}

static ghal_tensor next_labels(const search *s, uint32_t count) {
    uint64_t offset = s->labels.buffer && !s->labels.offset ? s->half_size : 0;
    return ghal_tensor_packed(s->scratch, offset, count, s->input.shape[1], 1);
}

/* Binds top_k_select_buffers, and sets the scalars that go with them. */
#define BIND_CANDIDATES(launch, s, written)                                               \
    ((launch)->args.options |= (s)->labels.buffer ? WITH_IDS : 0,                         \
     (launch)->args.count = (s)->count, GHAL_BIND_ROWS(launch, input, &(s)->input, READ), \
     GHAL_BIND(launch, labels, &(s)->labels, READ), GHAL_BIND_ROWS(launch, ids, written, WRITE))

static gpuhal_status select_round(const search *s, uint32_t k, const ghal_tensor *kept) {
    top_k_select_launch launch = {s->op, .args = {.run = selection_run(k), .k = k}};
    BIND_CANDIDATES(&launch, s, kept);
    return GHAL_LAUNCH_PORTABLE(&launch, top_k_select,
                                ghal_divide_up(s->count, launch.args.run) * s->input.shape[1]);
}

static gpuhal_status merge_runs(const search *s, uint32_t run, const ghal_tensor *ids,
                                const ghal_tensor *values) {
    top_k_merge_launch launch = {
        s->op,
        .args = {.options = values->buffer ? WITH_VALUES : 0, .run = run, .k = ids->shape[0]}};
    BIND_CANDIDATES(&launch, s, ids);
    GHAL_BIND_ROWS(&launch, values, values, WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, top_k_merge,
                                ghal_divide_up(launch.args.k, POINTWISE_SPAN) * s->input.shape[1]);
}

static gpuhal_status search_rows(search s, const ghal_tensor *ids, const ghal_tensor *values) {
    uint32_t k = ids->shape[0];
    while (survivors(s.count, k) < s.count) {
        ghal_tensor kept = next_labels(&s, survivors(s.count, k));
        GHAL_TRY(select_round(&s, k, &kept));
        s.labels = kept;
        s.count = kept.shape[0];
    }
    uint32_t run = 1;
    for (; (uint64_t)run * 2 < s.count; run *= 2) {
        ghal_tensor merged = next_labels(&s, s.count);
        GHAL_TRY(merge_runs(&s, run, &merged, &absent));
        s.labels = merged;
    }
    return merge_runs(&s, run, ids, values);
}

gpuhal_status ghal_top_k_by_radix(const ghal_op *op, const ghal_top_k *top_k) {
    const ghal_tensor *input = &top_k->input;
    const ghal_tensor *ids = &top_k->ids;
    uint32_t tokens = input->shape[1];
    uint64_t row_size = sizeof(uint32_t) * survivors(input->shape[0], ids->shape[0]);
    uint32_t batch = (uint32_t)ghal_min(tokens, ghal_divide_up(GHAL_BATCH_SCRATCH / 2, row_size));
    search s = {op, .count = input->shape[0], .half_size = ghal_round_up(row_size * batch, 256)};
    GHAL_TRY(ghal_op_scratch(op, 2 * s.half_size, &s.scratch));
    for (uint64_t first = 0; first < tokens; first += batch) {
        s.input = ghal_tensor_slice(input, 1, (uint32_t)first, batch);
        ghal_tensor some_ids = ghal_tensor_slice(ids, 1, (uint32_t)first, batch);
        ghal_tensor some_values = ghal_tensor_slice(&top_k->values, 1, (uint32_t)first, batch);
        GHAL_TRY(search_rows(s, &some_ids, &some_values));
    }
    return GPUHAL_OK;
}
