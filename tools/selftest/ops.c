/* The ops on floats. */
#include "selftest/checks.h"

#include <math.h>

enum { COLUMNS = 1001, ROWS = 3, HEAD_SIZE = 64 };

void check_elementwise(rig *r) {
    gpuhal_view a = rig_floats(r, r->inputs[0], COLUMNS, ROWS, 0);
    gpuhal_view b = rig_floats(r, r->inputs[1], COLUMNS, ROWS, 0);
    RIG_OP(r, elementwise, .kind = GPUHAL_ELEMENTWISE_SILU, .a = a, .b = b, .output = a);
    for (int i = 0; i < COLUMNS * ROWS; i++) {
        double x = r->inputs[0][i];
        r->expected[i] = x / (1 + exp(-x)) * r->inputs[1][i];
    }
    rig_compare(r, "SwiGLU", a, CLI_PRECISE_BOUND);
}

void check_norm(rig *r) {
    const float epsilon = 1e-5F;
    gpuhal_view values = rig_floats(r, r->inputs[0], COLUMNS, ROWS, 0);
    gpuhal_view weight = rig_floats(r, r->inputs[1], COLUMNS, 0, 0);
    RIG_OP(r, norm, .epsilon = epsilon, .input = values, .output = values, .weight = weight);
    for (int row = 0; row < ROWS; row++) {
        const float *x = r->inputs[0] + row * COLUMNS;
        double squares = cli_reference_dot(x, x, COLUMNS);
        for (int i = 0; i < COLUMNS; i++)
            r->expected[row * COLUMNS + i] =
                x[i] / sqrt(squares / COLUMNS + epsilon) * r->inputs[1][i];
    }
    rig_compare(r, "RMS norm", values, CLI_PRECISE_BOUND);
}

void check_softmax(rig *r) {
    enum { SCALE = 4 };
    gpuhal_view values = rig_floats(r, r->inputs[0], COLUMNS, ROWS, 0);
    RIG_OP(r, softmax, .scale = SCALE, .input = values, .output = values);
    double totals[ROWS] = {0};
    for (int i = 0; i < COLUMNS * ROWS; i++) {
        r->expected[i] = exp((double)r->inputs[0][i] * SCALE);
        totals[i / COLUMNS] += r->expected[i];
    }
    for (int i = 0; i < COLUMNS * ROWS; i++)
        r->expected[i] /= totals[i / COLUMNS];
    rig_compare(r, "softmax", values, CLI_PRECISE_BOUND);
}

static void check_best(rig *r, uint32_t columns, uint32_t k) {
    gpuhal_view values = rig_floats(r, r->inputs[0], columns, ROWS, 0);
    gpuhal_view ids = rig_tensor(r, GPUHAL_TYPE_I32, NULL, k, ROWS, 0);
    RIG_OP(r, top_k, .input = values, .ids = ids);
    for (uint32_t place = 0; place < k * ROWS; place++) {
        float *x = &r->inputs[0][place / k * columns];
        uint32_t best = 0;
        for (uint32_t i = 1; i < columns; i++)
            best = x[i] > x[best] ? i : best;
        r->expected[place] = best;
        x[best] = -INFINITY;
    }
    rig_compare(r, "the ids", ids, 0);
}

void check_top_k(rig *r) {
    check_best(r, COLUMNS, 5);
    check_best(r, RIG_MAX_VALUES / ROWS, 100); /* which is selected by radix */
}

void check_rope(rig *r) {
    enum { HEADS = 2, TOKEN_SIZE = HEAD_SIZE * HEADS };
    static const int32_t places[ROWS] = {0, 7, 100000};
    gpuhal_view values = rig_floats(r, r->inputs[0], HEAD_SIZE, HEADS, ROWS);
    gpuhal_view positions = rig_tensor(r, GPUHAL_TYPE_I32, places, ROWS, 0, 0);
    RIG_OP(r, rope, .input = values, .output = values, .positions = positions);
    const float *x = r->inputs[0];
    for (int i = 0; i < TOKEN_SIZE * ROWS; i += 2) {
        int32_t position = places[i / TOKEN_SIZE];
        double angle = position * pow(10000, -(double)(i % HEAD_SIZE) / HEAD_SIZE);
        r->expected[i] = x[i] * cos(angle) - x[i + 1] * sin(angle);
        r->expected[i + 1] = x[i] * sin(angle) + x[i + 1] * cos(angle);
    }
    rig_compare(r, "rope", values, CLI_PRECISE_BOUND);
}

/* Fills a cache of one kv head, and has every token attend to it, then the last alone. */
void check_attention(rig *r) {
    enum { TOKENS = 100, HEADS = 2 };
    int32_t places[TOKENS];
    for (int i = 0; i < TOKENS; i++)
        places[i] = i;
    gpuhal_kv_cache cache = {.keys = rig_tensor(r, GPUHAL_TYPE_F16, NULL, HEAD_SIZE, 1, TOKENS),
                             .values = rig_tensor(r, GPUHAL_TYPE_F16, NULL, HEAD_SIZE, 1, TOKENS),
                             .positions = rig_tensor(r, GPUHAL_TYPE_I32, places, TOKENS, 0, 0)};
    gpuhal_view keys = rig_floats(r, r->inputs[0], HEAD_SIZE, 1, TOKENS);
    gpuhal_view values = rig_floats(r, r->inputs[1], HEAD_SIZE, 1, TOKENS);
    RIG_OP(r, kv_store, .cache = cache, .keys = keys, .values = values);

    static const uint32_t counts[] = {TOKENS, 1};
    for (int pass = 0; pass < 2; pass++) {
        uint32_t tokens = counts[pass];
        const int32_t *own_places = places + TOKENS - tokens;
        cache.positions = rig_tensor(r, GPUHAL_TYPE_I32, own_places, tokens, 0, 0);
        gpuhal_view queries = rig_floats(r, r->inputs[2], HEAD_SIZE, HEADS, tokens);
        gpuhal_view output = rig_tensor(r, GPUHAL_TYPE_F32, NULL, HEAD_SIZE, HEADS, tokens);
        RIG_OP(r, attention, .cache = cache, .queries = queries, .output = output);
        for (uint32_t head = 0; head < HEADS * tokens; head++)
            cli_reference_attention(&r->inputs[2][head * HEAD_SIZE], r->inputs[0], r->inputs[1],
                                    HEAD_SIZE, HEAD_SIZE, (uint64_t)own_places[head / HEADS] + 1,
                                    &r->expected[head * HEAD_SIZE]);
        rig_compare(r, tokens > 1 ? "prefill" : "decode", output, CLI_ATTENTION_BOUND);
    }
}
