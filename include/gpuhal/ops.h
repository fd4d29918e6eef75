/* The operations of a transformer. Each goes to a queue or to a command list's recorder, and is
 * thread-safe.
 *
 * Shapes are written innermost first. Views are F32 unless stated, and ids and positions are I32.
 * The float types are F32, F16 and BF16; a result is computed in f32, and then rounded to nearest
 * even. A view "repeats" to fill another when each of its axes divides the other's.
 * An output may be the very same view as an input where that is said; other overlaps are refused.
 * Both hold for two buffers that wrap or borrow the same memory, as for one buffer.
 * An op with no tokens does nothing. A view spans less than 2^32 elements.
 *
 * Relative L2 error against float64: at most 1e-2 for a matmul, 2e-3 for attention, and 1e-5 for a
 * precise matmul and the other ops. The matmul's bound holds with outliers: one input in 256,
 * wherever they fall, may be up to 1,000 times the others, and meet weights as much smaller. On the
 * CPU, a token is rounded the same way in a batch of any size. */
#ifndef GPUHAL_OPS_H
#define GPUHAL_OPS_H

#include <gpuhal/weight.h>

GPUHAL_BEGIN_DECLS

typedef enum gpuhal_activation {
    GPUHAL_ACTIVATION_SILU = 0,
    GPUHAL_ACTIVATION_GELU = 1, /* the tanh form */
} gpuhal_activation;

enum {
    GPUHAL_MATMUL_PRECISE = 1 << 0, /* keep the input in f32 rather than round it to fewer bits */
};

typedef struct gpuhal_projection {
    const gpuhal_weight *weight;
    gpuhal_view output;
    gpuhal_view bias;
} gpuhal_projection;

/* output = weight x input, for one token (a matvec) or many. With every fusion:
 *     x = rms_norm(input) * norm_weight
 *     output = activation(gate x) * (weight x + bias) + residual */
typedef struct gpuhal_matmul_desc {
    size_t struct_size;
    uint32_t flags;
    const gpuhal_weight *weight; /* [columns, rows] */
    gpuhal_view input;           /* [columns, tokens] */
    gpuhal_view output;          /* [rows, tokens] */

    /* The rest is optional. */
    gpuhal_view bias;             /* [rows] */
    gpuhal_view residual;         /* shaped as the output, which it may be */
    gpuhal_view norm_weight;      /* [columns] */
    float norm_epsilon;           /* unused without norm_weight, which may be all ones */
    gpuhal_activation activation; /* of the gate's product. GELU without a gate is refused */
    const gpuhal_weight *gate;    /* shaped as the weight */
    /* More products of the same x, such as K and V beside Q. Gate and residual skip them. */
    gpuhal_projection also[2];
    /* [slots, tokens]: each slot multiplies by one matrix of a stack [columns, rows, experts].
     * The input is then [columns, slots or 1, tokens], the output [rows, slots, tokens] and a bias
     * [rows, experts]. An id outside the stack gives a product and bias of zero. A product includes
     * its weight's expert_scales. */
    gpuhal_view expert_ids;
} gpuhal_matmul_desc;

GPUHAL_API gpuhal_status gpuhal_op_matmul(gpuhal_queue *queue, const gpuhal_matmul_desc *desc);

/* Products of matrices that are no weights, such as computed ones. It is always precise.
 *     output[:, :, i, j] = matrices[:, :, i / p, j / q] x input[:, :, i, j] * scale */
typedef struct gpuhal_batched_matmul_desc {
    size_t struct_size;
    float scale;          /* default: 1, but I2_S must be given one */
    gpuhal_view matrices; /* any type with a decoder, [columns, rows, m, n] */
    gpuhal_view input;    /* [columns, tokens, m * p, n * q] */
    gpuhal_view output;   /* [rows, tokens, m * p, n * q] */
} gpuhal_batched_matmul_desc;

GPUHAL_API gpuhal_status gpuhal_op_batched_matmul(gpuhal_queue *queue,
                                                  const gpuhal_batched_matmul_desc *desc);

/* Looks up rows. An id outside the table gives zeros. */
typedef struct gpuhal_embed_desc {
    size_t struct_size;
    const gpuhal_weight *table; /* [columns, rows] */
    gpuhal_view ids;            /* [tokens] */
    gpuhal_view output;         /* [columns, tokens] */
} gpuhal_embed_desc;

GPUHAL_API gpuhal_status gpuhal_op_embed(gpuhal_queue *queue, const gpuhal_embed_desc *desc);

/* Looks up rows of a view of any type with a decoder. Each list of ids reads its own matrix:
 *     output[:, i, j, k] = table[:, ids[i, j, k], j, k] * scale
 * An id outside the rows gives zeros. */
typedef struct gpuhal_gather_desc {
    size_t struct_size;
    float scale;        /* default: 1, but I2_S must be given one */
    gpuhal_view table;  /* [columns, rows, m or 1, n or 1] */
    gpuhal_view ids;    /* [count, m, n] */
    gpuhal_view output; /* [columns, count, m, n] */
} gpuhal_gather_desc;

GPUHAL_API gpuhal_status gpuhal_op_gather(gpuhal_queue *queue, const gpuhal_gather_desc *desc);

/* Writes rows, converted to the table's type:
 *     table[:, ids[i, j, k], j, k] = input[:, i, j, k]
 * An id outside the rows is skipped, and a row that two ids name holds anything. A finite value
 * beyond f16's range is stored in F16 as 65504 with its sign. */
typedef struct gpuhal_scatter_desc {
    size_t struct_size;
    gpuhal_view input; /* a float type, with any strides: [columns, count, m, n] */
    gpuhal_view ids;   /* I32 or I64, repeating to fill [count, m, n] */
    gpuhal_view table; /* any type that convert writes: [columns, rows, m, n] */
} gpuhal_scatter_desc;

GPUHAL_API gpuhal_status gpuhal_op_scatter(gpuhal_queue *queue, const gpuhal_scatter_desc *desc);

/* Copies, converts and repeats.
 *
 * The input is a float type or I32, with any strides, and repeats to fill the output. That is one
 * of the same, with any strides, or Q8_0, Q4_0, Q4_1, Q5_0, Q5_1 or IQ4_NL, whose values must be
 * finite. A float becomes an I32 by dropping its fraction, and is held to the range; NaN gives 0.
 *
 * Or the input is any other type with a decoder, and the output a float type of its shape. */
typedef struct gpuhal_convert_desc {
    size_t struct_size;
    float scale; /* multiplies each value. Default: 1, but I2_S must be given one */
    gpuhal_view input;
    gpuhal_view output;
} gpuhal_convert_desc;

GPUHAL_API gpuhal_status gpuhal_op_convert(gpuhal_queue *queue, const gpuhal_convert_desc *desc);

typedef enum gpuhal_norm_kind {
    GPUHAL_NORM_RMS = 0,
    GPUHAL_NORM_LAYER = 1,
    GPUHAL_NORM_L2 = 2, /* divides by the row's length, or by epsilon if that is larger */
} gpuhal_norm_kind;

/* Normalises along the innermost axis. */
typedef struct gpuhal_norm_desc {
    size_t struct_size;
    gpuhal_norm_kind kind;
    float epsilon;
    gpuhal_view input;
    gpuhal_view output; /* the same shape; may be the input */
    gpuhal_view weight; /* optional, [columns] */
    gpuhal_view bias;   /* optional, [columns] */
} gpuhal_norm_desc;

GPUHAL_API gpuhal_status gpuhal_op_norm(gpuhal_queue *queue, const gpuhal_norm_desc *desc);

/* softmax(input * scale) along the innermost axis. A row that is all -inf gives zeros. */
typedef struct gpuhal_softmax_desc {
    size_t struct_size;
    float scale; /* positive. Default: 1 */
    gpuhal_view input;
    gpuhal_view output; /* the same shape; may be the input */
} gpuhal_softmax_desc;

GPUHAL_API gpuhal_status gpuhal_op_softmax(gpuhal_queue *queue, const gpuhal_softmax_desc *desc);

#define GPUHAL_MAX_HADAMARD_SIZE 512

/* Multiplies each row by Sylvester's Hadamard matrix over the root of its size, which is its own
 * inverse. It spreads a head's outliers before they meet a quantised cache. */
typedef struct gpuhal_hadamard_desc {
    size_t struct_size;
    gpuhal_view input;  /* [a power of two, rows] */
    gpuhal_view output; /* the same shape; may be the input */
} gpuhal_hadamard_desc;

GPUHAL_API gpuhal_status gpuhal_op_hadamard(gpuhal_queue *queue, const gpuhal_hadamard_desc *desc);

typedef enum gpuhal_reduce_kind {
    GPUHAL_REDUCE_SUM = 0,
    GPUHAL_REDUCE_MEAN = 1,
    GPUHAL_REDUCE_MAX = 2, /* which passes over NaN */
} gpuhal_reduce_kind;

/* Reduces the innermost axis. With any strides, that may be any axis of a tensor, or a window. */
typedef struct gpuhal_reduce_desc {
    size_t struct_size;
    gpuhal_reduce_kind kind;
    gpuhal_view input;  /* with any strides, [columns, l, m, n] */
    gpuhal_view output; /* [1, l, m, n] */
} gpuhal_reduce_desc;

GPUHAL_API gpuhal_status gpuhal_op_reduce(gpuhal_queue *queue, const gpuhal_reduce_desc *desc);

/* A function of `a` alone, other than SCALE, is multiplied by `b` if that is given. So SILU with a
 * `b` is SwiGLU. */
typedef enum gpuhal_elementwise_kind {
    GPUHAL_ELEMENTWISE_ADD = 0,        /* a + b; a bias is a repeated b */
    GPUHAL_ELEMENTWISE_MULTIPLY = 1,   /* a * b */
    GPUHAL_ELEMENTWISE_SCALE = 2,      /* a * scale + parameters[0] */
    GPUHAL_ELEMENTWISE_SILU = 3,       /* a sigmoid(a) */
    GPUHAL_ELEMENTWISE_GELU = 4,       /* the tanh form */
    GPUHAL_ELEMENTWISE_SUBTRACT = 5,   /* a - b */
    GPUHAL_ELEMENTWISE_DIVIDE = 6,     /* a / b */
    GPUHAL_ELEMENTWISE_GELU_ERF = 7,   /* the exact form */
    GPUHAL_ELEMENTWISE_GELU_QUICK = 8, /* a sigmoid(1.702 a) */
    GPUHAL_ELEMENTWISE_RELU = 9,       /* max(a, 0) */
    GPUHAL_ELEMENTWISE_SIGMOID = 10,
    GPUHAL_ELEMENTWISE_TANH = 11,
    GPUHAL_ELEMENTWISE_SQUARE = 12,
    GPUHAL_ELEMENTWISE_SQRT = 13,
    GPUHAL_ELEMENTWISE_CLAMP = 14, /* a, held from parameters[0] to parameters[1] */
    GPUHAL_ELEMENTWISE_EXP = 15,
    GPUHAL_ELEMENTWISE_SOFTPLUS = 16, /* log(1 + e^a) */
    /* x sigmoid(parameters[0] x) (y + 1), as in gpt-oss. With parameters[1] as the limit, x is a
     * held below it, and y is b held within it on both sides. */
    GPUHAL_ELEMENTWISE_CLAMPED_SWIGLU = 17,
    /* a / 2, plus parameters[0] a^2 above zero, and parameters[1] (e^a - 1 - a) below it */
    GPUHAL_ELEMENTWISE_XIELU = 18,
} gpuhal_elementwise_kind;

/* Each view is of a float type, with any strides. */
typedef struct gpuhal_elementwise_desc {
    size_t struct_size;
    gpuhal_elementwise_kind kind;
    float scale; /* for SCALE, where zero gives zeros. Other kinds take only 0 or 1 */
    gpuhal_view a;
    gpuhal_view b;       /* repeats to fill a */
    gpuhal_view output;  /* shaped as a; may be a or b */
    float parameters[2]; /* those that the kind does not use must be zero */
} gpuhal_elementwise_desc;

GPUHAL_API gpuhal_status gpuhal_op_elementwise(gpuhal_queue *queue,
                                               const gpuhal_elementwise_desc *desc);

/* The k largest of each row, largest first. Ties go to the lower index, and NaN ranks as -inf. */
typedef struct gpuhal_top_k_desc {
    size_t struct_size;
    gpuhal_view input;  /* [columns, tokens] */
    gpuhal_view ids;    /* [k, tokens] */
    gpuhal_view values; /* optional, [k, tokens] */
} gpuhal_top_k_desc;

GPUHAL_API gpuhal_status gpuhal_op_top_k(gpuhal_queue *queue, const gpuhal_top_k_desc *desc);

/* Top-k with a k of 1. */
typedef struct gpuhal_argmax_desc {
    size_t struct_size;
    gpuhal_view input; /* [columns, tokens] */
    gpuhal_view ids;   /* [tokens] */
} gpuhal_argmax_desc;

GPUHAL_API gpuhal_status gpuhal_op_argmax(gpuhal_queue *queue, const gpuhal_argmax_desc *desc);

/* Draws a token from each row of logits. The temperature applies first, and then top-k, top-p and
 * min-p in turn. NaN counts as -inf. A row has at most 2^20 columns. */
typedef struct gpuhal_sample_desc {
    size_t struct_size;
    float temperature;  /* default: take the largest logit */
    uint32_t top_k;     /* default: all */
    float top_p;        /* keep the fewest that hold this share. Default: 1 */
    float min_p;        /* keep those that are at least this many times as likely as the best */
    gpuhal_view logits; /* [columns, tokens] */
    /* Both I32 [tokens]. They alone decide a row's random number, whatever else is in the batch.
     * Positions are optional, and let a conversation keep one seed. */
    gpuhal_view seeds;
    gpuhal_view positions;
    gpuhal_view ids; /* [tokens] */
    /* Optional, [4, tokens]: each token's own temperature, top-k, top-p and min-p, where one that
     * is not positive is the default. `top_k` is then the most for any token, and saves sorting the
     * whole row. The other three are refused with it. */
    gpuhal_view settings;
} gpuhal_sample_desc;

GPUHAL_API gpuhal_status gpuhal_op_sample(gpuhal_queue *queue, const gpuhal_sample_desc *desc);

typedef enum gpuhal_route_kind {
    GPUHAL_ROUTE_SOFTMAX = 0,
    GPUHAL_ROUTE_SIGMOID = 1,
} gpuhal_route_kind;

enum {
    GPUHAL_ROUTE_NORMALISE = 1 << 0, /* make a token's weights add up to `scale` */
};

/* Chooses each token's experts, best first, for a matmul's expert_ids. An expert's score is the
 * kind's function of the logits, and its weight is that times `scale`. Ties go to the lower index,
 * and a NaN logit counts as -inf. There are at most 4,096 experts, 64 slots and 64 groups. */
typedef struct gpuhal_route_desc {
    size_t struct_size;
    gpuhal_route_kind kind;
    uint32_t flags;
    gpuhal_view logits;  /* [experts, tokens] */
    gpuhal_view ids;     /* [slots, tokens] */
    gpuhal_view weights; /* the same shape */
    gpuhal_view bias;    /* optional, [experts]: added to the scores to choose, but not to weigh */
    /* Optional, as in DeepSeek V3: the experts are in equal groups, and only the groups whose two
     * best scores add up to the most are kept. */
    uint32_t groups;
    uint32_t kept_groups;
    double scale; /* default: 1 */
} gpuhal_route_desc;

GPUHAL_API gpuhal_status gpuhal_op_route(gpuhal_queue *queue, const gpuhal_route_desc *desc);

/* Joins the outputs of a token's experts, of which there are at most 4,096:
 *     output[:, t] = sum over s of weights[s, t] * input[:, s, t], plus addend[:, t] */
typedef struct gpuhal_weighted_sum_desc {
    size_t struct_size;
    gpuhal_view input;   /* [columns, slots, tokens] */
    gpuhal_view weights; /* optional, [slots, tokens]. Default: ones */
    gpuhal_view addend; /* optional: the shared experts' output, or a residual. May be the output */
    gpuhal_view output; /* [columns, tokens] */
} gpuhal_weighted_sum_desc;

GPUHAL_API gpuhal_status gpuhal_op_weighted_sum(gpuhal_queue *queue,
                                                const gpuhal_weighted_sum_desc *desc);

typedef enum gpuhal_rope_style {
    GPUHAL_ROPE_INTERLEAVED = 0, /* pairs (2i, 2i + 1) */
    GPUHAL_ROPE_NEOX = 1,        /* pairs (i, i + dimensions / 2) */
} gpuhal_rope_style;

/* Pair i turns by position * position_scale * base^(-2i / dimensions) / factors[i]. */
typedef struct gpuhal_rotation {
    gpuhal_rope_style style;
    uint32_t dimensions;  /* the leading ones that turn; even. Default: the whole head */
    float base;           /* default: 10000 */
    float position_scale; /* default: 1 */
    gpuhal_view factors;  /* optional, [dimensions / 2] */
} gpuhal_rotation;

/* YaRN takes position_scale back from the fast pairs. Pair i turns by s + (1 - s) * u times its
 * unscaled angle, where s is position_scale, and u falls evenly from `strength` at first_pair to
 * zero at last_pair. */
typedef struct gpuhal_yarn {
    float strength; /* 0 to 1, where 0 is off */
    float first_pair;
    float last_pair; /* above first_pair */
    float magnitude; /* multiplies the elements that turn, at any strength. Default: 1 */
} gpuhal_yarn;

enum {
    /* The first three sections take the pairs in turn, for as long as each lasts, and the fourth
     * takes those that are left. */
    GPUHAL_ROPE_ALTERNATE_SECTIONS = 1 << 0,
};

typedef struct gpuhal_rope_desc {
    size_t struct_size;
    gpuhal_rotation rotation;
    gpuhal_view input;     /* any type that a cache may be, [head size, heads, tokens, n] */
    gpuhal_view output;    /* the same type and shape; may be the input */
    gpuhal_view positions; /* [tokens]. A negative one turns back, as shifting a cache needs */
    gpuhal_yarn yarn;
    /* Optional, as in M-RoPE: so many pairs turn by each row of `positions`, which is then
     * [tokens, 4]. The sections follow each other, and then repeat. Each is below 2^16. */
    uint32_t sections[4];
    uint64_t flags;
} gpuhal_rope_desc;

GPUHAL_API gpuhal_status gpuhal_op_rope(gpuhal_queue *queue, const gpuhal_rope_desc *desc);

/* A KV cache, and each token's place in it. A token whose position or sequence is outside the
 * cache (-1, say) is idle: nothing is stored for it and it attends to nothing. That is how a list
 * recorded for some number of tokens runs fewer.
 *
 * Keys and values are each a float type, Q8_0 or Q4_0. A quantised one spans at most 4 GiB.
 *
 * An op's `pages` make the cache a pool, [head size, kv heads, page size, pages], whose page size
 * is a power of two. `pages` is I32 [length, sequences], and names the page that holds each run of
 * a sequence's positions, so the capacity is its length times the page size. Sequences share a
 * prefix by naming the same pages, and a window layer can name the same few over and over. A page
 * outside the pool (-1, say) stores nothing, and its positions are hidden. */
typedef struct gpuhal_kv_cache {
    gpuhal_view keys; /* [head size, kv heads, capacity, sequences], any strides */
    /* The same, but its type and head size may differ. In latent attention it is a part of the
     * keys, and the store then takes no values at all. */
    gpuhal_view values;
    gpuhal_view positions; /* [tokens] */
    gpuhal_view sequences; /* optional, [tokens]. Default: sequence 0 */
} gpuhal_kv_cache;

enum {
    GPUHAL_KV_STORE_ROTATE = 1 << 0, /* apply `rotation` to the keys as they are stored */
};

/* A finite key or value beyond f16's range, before or after rotation, is stored in F16 or a
 * quantised type as 65504 with its sign. Infinities and NaN are stored as they are, or spoil their
 * whole block. */
typedef struct gpuhal_kv_store_desc {
    size_t struct_size;
    uint32_t flags;
    gpuhal_kv_cache cache;
    gpuhal_view keys;   /* [head size, kv heads, tokens] */
    gpuhal_view values; /* the same, with the head size of the cache's */
    /* These two are refused without GPUHAL_KV_STORE_ROTATE. */
    gpuhal_rotation rotation;
    gpuhal_view queries; /* optional, [head size, heads, tokens]: rotated in place unless idle */
    /* Optional, I32 or I64 [tokens]: where each token goes in a cache of one sequence, so that its
     * position only turns it. No token is then idle, but a cell outside the cache stores nothing.
     */
    gpuhal_view cells;
    gpuhal_view
        value_cells;   /* where they are not the keys'. Of the same type, in the same buffer */
    gpuhal_view pages; /* optional; see gpuhal_kv_cache */
} gpuhal_kv_store_desc;

GPUHAL_API gpuhal_status gpuhal_op_kv_store(gpuhal_queue *queue, const gpuhal_kv_store_desc *desc);

#define GPUHAL_MASK_SUMMARY_LENGTH(capacity) (3 + ((capacity) + 2047) / 2048)

/* Notes which tiles of a mask are wholly hidden, so that attention skips them. Do it once for all
 * the layers that share the mask. */
typedef struct gpuhal_mask_summary_desc {
    size_t struct_size;
    gpuhal_view mask; /* F16 [capacity, tokens] */
    gpuhal_view
        summary; /* I32 [GPUHAL_MASK_SUMMARY_LENGTH(capacity), tokens], for attention alone */
} gpuhal_mask_summary_desc;

GPUHAL_API gpuhal_status gpuhal_op_mask_summary(gpuhal_queue *queue,
                                                const gpuhal_mask_summary_desc *desc);

/* Heads larger than the first of these take a slower kernel on most GPUs. The other two are any
 * attention's limits. */
#define GPUHAL_MAX_HEAD_SIZE 256
#define GPUHAL_MAX_KEY_SIZE 576
#define GPUHAL_MAX_VALUE_SIZE 512

enum {
    /* See later positions too: up to `lengths`, or else the end of the cache's view. Without a
     * window or ALiBi, it needs no `positions`. */
    GPUHAL_ATTENTION_NON_CAUSAL = 1 << 0,
};

/* Each token attends to its sequence's cache, up to and including its own position. A token that
 * sees nothing gives zeros. */
typedef struct gpuhal_attention_desc {
    size_t struct_size;
    uint32_t flags;
    uint32_t window; /* see only positions less than this far away. Default: all */
    float scale;     /* default: 1 / sqrt(head size) */
    float soft_cap;  /* scores become soft_cap * tanh(score / soft_cap). Default: none */
    gpuhal_kv_cache cache;
    gpuhal_view queries; /* [head size, heads, tokens]; heads is a multiple of kv heads */
    gpuhal_view output;  /* the same shape, but for the values' head size */
    gpuhal_view lengths; /* optional, [sequences]: the positions filled. Default: the capacity */
    /* Optional, F16 [capacity, tokens]: added to the capped scores, where -inf hides a place. It
     * stands for `positions`, `lengths`, `window` and the flags, which are refused with it. A
     * hidden place between two that a token sees must hold a finite value. */
    gpuhal_view mask;
    gpuhal_view mask_summary; /* needed with a mask: gpuhal_op_mask_summary's */
    gpuhal_view sinks; /* optional, [heads]: one more score in each softmax, whose value is zero */
    /* Optional output, [heads, tokens]: the log of the sum of e^score, sinks included. */
    gpuhal_view log_sum_exp;
    /* ALiBi's largest bias, usually 8. A head's scores lose its slope times their distance, or with
     * a mask gain its slope times that. Default: none */
    double alibi;
    gpuhal_view pages; /* optional; see gpuhal_kv_cache. Refused with a mask */
} gpuhal_attention_desc;

GPUHAL_API gpuhal_status gpuhal_op_attention(gpuhal_queue *queue,
                                             const gpuhal_attention_desc *desc);

/* A convolution of each channel along the tokens, as before a recurrent layer:
 *     output[c, t, s] = sum over i of weights[i, c] * input[t + i, c, s] */
typedef struct gpuhal_causal_conv_desc {
    size_t struct_size;
    /* With any strides, [window - 1 + tokens, channels, sequences]. Earlier tokens come first. */
    gpuhal_view input;
    gpuhal_view weights; /* [window, channels], with a window of up to 1,024 */
    gpuhal_view output;  /* [channels, tokens, sequences] */
} gpuhal_causal_conv_desc;

GPUHAL_API gpuhal_status gpuhal_op_causal_conv(gpuhal_queue *queue,
                                               const gpuhal_causal_conv_desc *desc);

#define GPUHAL_MAX_STATE_SIZE 256

/* What the recurrent ops share. Each takes its tokens in order, whether a prompt or one.
 * With no tokens it still copies the states. */
typedef struct gpuhal_recurrence {
    gpuhal_view values; /* [head size, heads, tokens, sequences] */
    gpuhal_view output; /* the same shape, with each token's heads packed */
    /* [state size, head size, heads, sequences], with each sequence's packed. */
    gpuhal_view states;
    gpuhal_view final_states; /* the same; may be `states` */
} gpuhal_recurrence;

/* Mamba's selective scan. For each token, with d = softplus(step), the row of the state that goes
 * with a value becomes row * e^(d a) + b d value, and the output is its dot product with c. */
typedef struct gpuhal_ssm_scan_desc {
    size_t struct_size;
    gpuhal_recurrence recurrence;
    gpuhal_view steps; /* [heads, tokens, sequences] */
    gpuhal_view a;     /* [state size or 1, heads] */
    gpuhal_view b; /* [state size, groups, tokens, sequences]; neighbouring heads share a group */
    gpuhal_view c; /* the same shape */
} gpuhal_ssm_scan_desc;

GPUHAL_API gpuhal_status gpuhal_op_ssm_scan(gpuhal_queue *queue, const gpuhal_ssm_scan_desc *desc);

/* The gated delta rule. For each token, the row of the state that goes with a value is multiplied
 * by e^gate, and then gains key * beta * (value - row . key). The output is scale * row . query. */
typedef struct gpuhal_delta_net_desc {
    size_t struct_size;
    float scale; /* default: 1 / sqrt(state size) */
    gpuhal_recurrence recurrence;
    gpuhal_view queries; /* [state size, key heads, tokens, sequences]; its heads repeat to fill */
    gpuhal_view keys;    /* the same shape */
    gpuhal_view gates;   /* [state size or 1, heads, tokens, sequences], each token's packed */
    gpuhal_view betas;   /* [heads, tokens, sequences] */
} gpuhal_delta_net_desc;

GPUHAL_API gpuhal_status gpuhal_op_delta_net(gpuhal_queue *queue,
                                             const gpuhal_delta_net_desc *desc);

typedef enum gpuhal_op {
    GPUHAL_OP_MATMUL = 0,
    GPUHAL_OP_EMBED = 1,
    GPUHAL_OP_CONVERT = 2,
    GPUHAL_OP_NORM = 3,
    GPUHAL_OP_SOFTMAX = 4,
    GPUHAL_OP_ELEMENTWISE = 5,
    GPUHAL_OP_TOP_K = 6,
    GPUHAL_OP_ARGMAX = 7,
    GPUHAL_OP_ROPE = 8,
    GPUHAL_OP_KV_STORE = 9,
    GPUHAL_OP_ATTENTION = 10,
    GPUHAL_OP_GATHER = 11,
    GPUHAL_OP_SCATTER = 12,
    GPUHAL_OP_BATCHED_MATMUL = 13,
    GPUHAL_OP_MASK_SUMMARY = 14,
    GPUHAL_OP_REDUCE = 15,
    GPUHAL_OP_CAUSAL_CONV = 16,
    GPUHAL_OP_SSM_SCAN = 17,
    GPUHAL_OP_DELTA_NET = 18,
    GPUHAL_OP_ROUTE = 19,
    GPUHAL_OP_WEIGHTED_SUM = 20,
    GPUHAL_OP_SAMPLE = 21,
    GPUHAL_OP_HADAMARD = 22,
} gpuhal_op;

/* Whether the device runs `op` on `type`: the weight's, the matrices', the table's, the cache's or
 * the mask's for an op that has one, and the input's for the rest. */
GPUHAL_API bool gpuhal_op_is_supported(const gpuhal_device *device, gpuhal_op op, gpuhal_type type);

/* Checks `desc`, the descriptor that `op` takes, and runs nothing. `text` gets the names of the
 * kernels that the op would run, joined by '+' and cut to fit `size`. */
GPUHAL_API gpuhal_status gpuhal_op_explain(gpuhal_device *device, gpuhal_op op, const void *desc,
                                           char *text, size_t size);

GPUHAL_END_DECLS
#endif
