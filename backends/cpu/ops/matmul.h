/* The CPU's matmul as two host kernels. The first prepares each input once: it applies the norm,
 * and writes spans, padded floats or both. The second takes a panel of rows and a batch of inputs a
 * workgroup, and applies the other fusions. Every product is in the one dispatch. */
#ifndef GHAL_CPU_MATMUL_H
#define GHAL_CPU_MATMUL_H

#include <gpuhal/kernel.h>

#include "backends/cpu/ops/loops.h"
#include "ops/launch.h"
#include "platform/numbers.h"

enum { GHAL_CPU_MAX_PRODUCTS = 3 };

/* The prepared inputs: spans by [span][input], their remainders by [input][group], and then floats
 * by [input][padded column]. */
typedef struct ghal_cpu_inputs {
    uint32_t columns;
    uint32_t count;
    uint8_t isa;
    bool as_spans;
    bool as_floats;
    bool per_slot; /* or else a token's slots share one */
} ghal_cpu_inputs;

static inline uint64_t ghal_cpu_remainders_offset(const ghal_cpu_inputs *inputs, uint64_t input) {
    uint64_t spans = inputs->as_spans ? ghal_divide_up(inputs->columns, GHAL_CPU_SPAN) : 0;
    return spans * (inputs->count * sizeof(ghal_cpu_span) + input * sizeof(ghal_cpu_group[8]));
}

static inline uint64_t ghal_cpu_floats_offset(const ghal_cpu_inputs *inputs, uint64_t input) {
    return ghal_cpu_remainders_offset(inputs, inputs->count) +
           input * ghal_round_up(inputs->columns, GHAL_CPU_FLOAT_PADDING) * sizeof(float);
}

#define cpu_prepare_buffers(B) B(input) B(norm_weight) B(prepared)

/* A lead is the bytes from a binding's start to its data. Strides are in elements. */
typedef struct cpu_prepare_args {
    ghal_cpu_inputs inputs;
    uint32_t strides[2]; /* of slots and of tokens */
    float epsilon;
    uint8_t input_lead, norm_weight_lead;
    bool with_norm;
} cpu_prepare_args;
GHAL_DECLARE_LAUNCH(cpu_prepare)

/* Workgroup (x, y) is slot y of token x. */
void ghal_cpu_prepare(const gpuhal_host_call *call);

/* clang-format off */
#define cpu_matmul_buffers(B) \
    B(prepared) B(ids) B(residual) B(gate) B(weight0) B(weight1) B(weight2) B(bias0) B(bias1) \
    B(bias2) B(output0) B(output1) B(output2)
/* clang-format on */

typedef struct ghal_cpu_matrix {
    float scale;
    uint8_t type;
    uint8_t lead;
    bool present : 1, by_spans : 1, interleaved : 1;
} ghal_cpu_matrix;

/* A product's output and bias. The first one's residual is shaped as its output. */
typedef struct ghal_cpu_target {
    uint32_t rows;
    uint32_t strides[2];
    uint8_t output_lead, bias_lead;
    bool with_bias;
} ghal_cpu_target;

/* A pair is one slot of one token. A bias is packed. */
typedef struct cpu_matmul_args {
    ghal_cpu_inputs inputs;
    ghal_cpu_matrix weights[GHAL_CPU_MAX_PRODUCTS], gate;
    ghal_cpu_target targets[GHAL_CPU_MAX_PRODUCTS];
    uint32_t residual_strides[2];
    uint32_t pairs, slots, experts, ids_stride;
    uint8_t residual_lead, ids_lead;
    bool with_residual, with_ids, gelu;
    uint8_t panel_rows;
    /* Workgroup (x, y) is panel x for batch y of this many pairs. With zero it is for the pairs of
     * expert y, and one more y takes those whose ids are outside the stack. */
    uint8_t batch_size;
} cpu_matmul_args;
GHAL_DECLARE_LAUNCH(cpu_matmul)

typedef struct ghal_cpu_matmul_memory {
    _Alignas(64) uint8_t workspace[GHAL_CPU_WORKSPACE_SIZE];
    float sums[GHAL_CPU_BATCH_TOKENS][GHAL_CPU_PANEL_ROWS];
    float gates[GHAL_CPU_BATCH_TOKENS][GHAL_CPU_PANEL_ROWS];
} ghal_cpu_matmul_memory;

void ghal_cpu_matmul(const gpuhal_host_call *call);

#endif
