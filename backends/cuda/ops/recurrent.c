#include "backends/cuda/ops/rules.h"

extern const ghal_blob ghal_cuda_recurrent_code;

enum { FEWEST_CHUNKED = 8 }; /* tokens */

#define KERNEL(name) \
    { #name, NULL, &ghal_cuda_recurrent_code, RECURRENT_THREADS }
#define IN_SIZES(name) \
    { KERNEL(name##_64), KERNEL(name##_128), KERNEL(name##_256) }
#define STATE_SIZE(args) ((args).sizes & 0xffffu)
#define STATE_ROWS(args) ((uint64_t)((args).sizes >> 16) * (args).heads)
#define SEQUENCES(args) ((args).groups / ghal_divide_up(STATE_ROWS(args), PORTABLE_THREADS))

/* A multiple of four if the tensor can be loaded four floats at a time. */
#define STRAY(launch, name) \
    ((launch)->buffers.name.offset / 4 | (launch)->args.name##_at | (launch)->args.name##_s3)
#define STRAY_4D(launch, name) \
    (STRAY(launch, name) | (launch)->args.name##_s1 | (launch)->args.name##_s2)

/* Blocks that start early go wherever there is room, so they ask for enough to leave none. */
static uint32_t padding(const ghal_op *op, uint64_t blocks, uint32_t size) {
    const uint64_t each = ghal_divide_up(blocks, ghal_compute_units(op->info));
    const uint64_t wanted = op->info->max_shared_size / (each + 1), declared = CHUNKED_SHARED(size);
    return op->info->compute_major >= 9 && wanted > declared ? (uint32_t)(wanted - declared) : 0;
}

#define DEFINE_FUNCTIONS(name, writers, readers, one_rate)                                      \
    static bool takes_##name(const ghal_op *op, const name##_launch *given) {                   \
        const uint32_t size = STATE_SIZE(given->args);                                          \
        const uint64_t stray = STRAY(given, states) | STRAY(given, final_states) |              \
                               STRAY_4D(given, writers) | STRAY_4D(given, readers);             \
        (void)op;                                                                               \
        return (size == 64 || size == 128 || size == 256) && stray % 4 == 0 &&                  \
               given->args.tokens && (given->args.sizes >> 16) % RECURRENT_ROWS == 0 &&         \
               SEQUENCES(given->args) <= MAX_GRID;                                              \
    }                                                                                           \
    static gpuhal_status run_##name(const ghal_op *op, const name##_launch *given) {            \
        static const ghal_kernel kernels[][3] = {IN_SIZES(name), IN_SIZES(name##_chunks)};      \
        name##_launch launch = *given;                                                          \
        const bool is_chunked = launch.args.tokens >= FEWEST_CHUNKED && launch.args.one_rate && \
                                (launch.args.sizes >> 16) % CHUNKED_ROWS == 0;                  \
        const uint64_t blocks =                                                                 \
            STATE_ROWS(launch.args) / (is_chunked ? CHUNKED_ROWS : RECURRENT_ROWS);             \
        launch.shared_size =                                                                    \
            is_chunked ? padding(op, blocks * SEQUENCES(launch.args), STATE_SIZE(launch.args))  \
                       : 0;                                                                     \
        return GHAL_LAUNCH_GRID(&launch, &kernels[is_chunked][STATE_SIZE(launch.args) / 128],   \
                                (uint32_t)blocks, (uint32_t)SEQUENCES(launch.args), 1);         \
    }

DEFINE_FUNCTIONS(ssm_scan, writers, readers, rates_s0 == 0)
DEFINE_FUNCTIONS(delta_net, keys, queries, gate_count == 1)

GHAL_DEFINE_RULE(cuda_ssm_scan, ssm_scan, takes_ssm_scan, run_ssm_scan)
GHAL_DEFINE_RULE(cuda_delta_net, delta_net, takes_delta_net, run_delta_net)
