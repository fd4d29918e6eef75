/* The ops of recurrent layers, for prompts and for steps. */
#include "conformance/op_device.h"
#include "conformance/op_reference.h"

#include <math.h>
#include <string.h>

#define RANDOM(gaps, deviation, ...) \
    tensor_random(f, GPUHAL_TYPE_F32, SHAPE(__VA_ARGS__), gaps, deviation)

/* A transposed input has each token's channels together. */
static void check_conv(fixture *f, uint64_t window, uint64_t channels, uint64_t tokens,
                       bool transposed) {
    begin_case("window %d, %d channels, %d tokens", (int)window, (int)channels, (int)tokens);
    const uint64_t length = window - 1 + tokens;
    const tensor *input = transposed ? RANDOM(STRIDED, 1, channels, length, 2)
                                     : RANDOM(PADDED, 1, length, channels, 2);
    const tensor *weights = RANDOM(STRIDED, 1, window, channels);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(channels, tokens, 2), STRIDED);
    for (uint64_t i = 0; i < output->count * window; i++) {
        const uint64_t at = i / window, channel = at % channels;
        const uint64_t step = at / channels % tokens + i % window;
        const uint64_t from = at / channels / tokens * length * channels +
                              (transposed ? step * channels + channel : channel * length + step);
        output->expected[at] +=
            tensor_get(weights, channel * window + i % window) * tensor_get(input, from);
    }
    assert_ok(gpuhal_op_causal_conv(f->queue, GPUHAL_DESC(gpuhal_causal_conv_desc,
                                                          transposed_view(input, transposed),
                                                          weights->view, output->view)));
    tensor_check(output, PRECISE_BOUND);
}

static void convolutions_match(fixture *f) {
    for (int transposed = 0; transposed < 2; transposed++) {
        check_conv(f, 4, 300, 1, transposed);
        check_conv(f, 4, 129, 37, transposed);
        check_conv(f, 1, 5, 70, transposed);
        check_conv(f, 15, 1, 3, transposed);
    }
}

typedef struct layer_case {
    uint64_t size, head_size, heads, groups, tokens, sequences;
    bool each_decays; /* by itself, rather than with its head */
    bool in_place;
} layer_case;

typedef struct layer {
    tensor *values, *output, *final_states;
    gpuhal_recurrence recurrence;
} layer;

static layer make_layer(fixture *f, const layer_case *c) {
    begin_case("state %d, %d heads of %d, %d tokens, %d sequences", (int)c->size, (int)c->heads,
               (int)c->head_size, (int)c->tokens, (int)c->sequences);
    const shape n = SHAPE(c->size, c->head_size, c->heads, c->sequences);
    tensor *states = tensor_random(f, GPUHAL_TYPE_F32, n, PACKED, 1);
    layer l = {RANDOM(STRIDED, 1, c->head_size, c->heads, c->tokens, c->sequences),
               tensor_create(f, GPUHAL_TYPE_F32,
                             SHAPE(c->head_size * c->heads, c->tokens, c->sequences), STRIDED),
               c->in_place ? states : tensor_create(f, GPUHAL_TYPE_F32, n, PACKED)};
    l.final_states->expected = reference_values(states, 0, states->count);
    l.recurrence =
        (gpuhal_recurrence){l.values->view, l.values->view, states->view, l.final_states->view};
    gpuhal_view *output = &l.recurrence.output;
    output->buffer = l.output->view.buffer;
    output->offset = l.output->view.offset;
    memcpy(output->strides, (uint64_t[]){0, 0, l.output->strides[1], l.output->strides[2]},
           sizeof output->strides);
    return l;
}

/* For a value's index: its head, its token counted through all sequences, and its state's row. */
#define LOCATE_VALUE(c, l, i)                                             \
    const uint64_t rows = (c).head_size * (c).heads;                      \
    const uint64_t head = (i) % rows / (c).head_size, token = (i) / rows; \
    double *row = (l).final_states->expected + (token / (c).tokens * rows + (i) % rows) * (c).size

static void check_layer(layer *l) {
    tensor_check(l->output, PRECISE_BOUND);
    tensor_check(l->final_states, PRECISE_BOUND);
}

static tensor *negative(tensor *t) {
    for (uint64_t i = 0; i < t->count; i++)
        tensor_set(t, i, -fabs(tensor_get(t, i)));
    tensor_upload(t);
    return t;
}

static void check_scan(fixture *f, layer_case c) {
    layer l = make_layer(f, &c);
    const tensor *steps = RANDOM(STRIDED, 3, c.heads, c.tokens, c.sequences);
    const tensor *a = negative(RANDOM(STRIDED, 1, c.each_decays ? c.size : 1, c.heads));
    const tensor *b = RANDOM(PADDED, 1, c.size, c.groups, c.tokens, c.sequences);
    const tensor *readers = RANDOM(SWAPPED, 1, c.size, c.groups, c.tokens, c.sequences);
    for (uint64_t i = 0; i < l.values->count; i++) {
        LOCATE_VALUE(c, l, i);
        const double d = log1p(exp(tensor_get(steps, token * c.heads + head)));
        const uint64_t group = (token * c.groups + head * c.groups / c.heads) * c.size;
        for (uint64_t j = 0; j < c.size; j++) {
            row[j] = row[j] * exp(d * tensor_get(a, head * a->columns + j % a->columns)) +
                     tensor_get(b, group + j) * d * tensor_get(l.values, i);
            l.output->expected[i] += row[j] * tensor_get(readers, group + j);
        }
    }
    const gpuhal_ssm_scan_desc desc = {sizeof desc, l.recurrence, steps->view,
                                       a->view,     b->view,      readers->view};
    note_kernels(f, GPUHAL_OP_SSM_SCAN, &desc);
    assert_ok(gpuhal_op_ssm_scan(f->queue, &desc));
    check_layer(&l);
}

static void check_delta_net(fixture *f, layer_case c) {
    layer l = make_layer(f, &c);
    const float unit = 1 / sqrtf((float)c.size), scale = c.in_place ? 0 : 0.7f;
    const tensor *queries = RANDOM(PADDED, 1, c.size, c.groups, c.tokens, c.sequences);
    const tensor *keys = RANDOM(SWAPPED, unit, c.size, c.groups, c.tokens, c.sequences);
    const tensor *gates =
        negative(RANDOM(PACKED, 0.1f, c.each_decays ? c.size : 1, c.heads, c.tokens, c.sequences));
    tensor *betas = RANDOM(STRIDED, 1, c.heads, c.tokens, c.sequences);
    for (uint64_t i = 0; i < betas->count; i++)
        tensor_set(betas, i, 1 / (1 + exp(tensor_get(betas, i))));
    tensor_upload(betas);
    for (uint64_t i = 0; i < l.values->count; i++) {
        LOCATE_VALUE(c, l, i);
        const uint64_t key = (token * c.groups + head % c.groups) * c.size;
        const uint64_t gate = (token * c.heads + head) * gates->columns;
        double delta = tensor_get(l.values, i);
        for (uint64_t j = 0; j < c.size; j++) {
            row[j] *= exp(tensor_get(gates, gate + j % gates->columns));
            delta -= row[j] * tensor_get(keys, key + j);
        }
        for (uint64_t j = 0; j < c.size; j++) {
            row[j] += tensor_get(keys, key + j) * tensor_get(betas, token * c.heads + head) * delta;
            l.output->expected[i] +=
                (scale != 0 ? scale : unit) * row[j] * tensor_get(queries, key + j);
        }
    }
    const gpuhal_delta_net_desc desc = {sizeof desc, scale,       l.recurrence, queries->view,
                                        keys->view,  gates->view, betas->view};
    note_kernels(f, GPUHAL_OP_DELTA_NET, &desc);
    assert_ok(gpuhal_op_delta_net(f->queue, &desc));
    check_layer(&l);
}

static const layer_case cases[] = {
    {16, 1, 150, 1, 9, 2, true, true},
    {128, 64, 4, 2, 1, 3, false, true},
    {128, 128, 2, 1, 5, 1, false, false},
    {32, 50, 6, 3, 4, 2, true, false},
    {21, 7, 3, 3, 6, 2, false, true},
    {GPUHAL_MAX_STATE_SIZE, 5, 2, 1, 300, 1, true, false},
    {64, 16, 6, 3, 37, 2, true, true},
    {GPUHAL_MAX_STATE_SIZE, 16, 2, 2, 19, 1},
    {16, 4, 2, 1, 0, 2, false, false},
    {128, 64, 2, 1, 21, 2, false, true},
    {64, 32, 3, 3, 8, 1},
    {GPUHAL_MAX_STATE_SIZE, 32, 1, 1, 17, 1},
};

static void scans_match(fixture *f) {
    for (size_t i = 0; i < GHAL_COUNT(cases); i++)
        check_scan(f, cases[i]);
}

static void delta_nets_match(fixture *f) {
    for (size_t i = 0; i < GHAL_COUNT(cases); i++)
        check_delta_net(f, cases[i]);
}

static void long_prompts_stay_within_the_bound(fixture *f) {
    require_speed(f);
    /* CUDA takes the smaller head a token at a time, and the larger in chunks. */
    for (uint64_t head_size = 16; head_size <= 32; head_size *= 2) {
        check_scan(f, (layer_case){64, head_size, 1, 1, 4096, 1});
        check_delta_net(f, (layer_case){64, head_size, 1, 1, 4096, 1});
    }
}

static void small_cases_recur(fixture *f) {
    check_conv(f, 4, 9, 3, false);
    check_scan(f, (layer_case){16, 3, 4, 2, 3, 2, true, true});
    check_delta_net(f, (layer_case){16, 5, 4, 2, 3, 2});
}

SWEEP(op_recurrent, TEST(small_cases_recur), TEST(convolutions_match), TEST(scans_match),
      TEST(delta_nets_match), TEST(long_prompts_stay_within_the_bound))
