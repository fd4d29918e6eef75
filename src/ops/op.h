/* An op as data. Its file defines one of these, and the entry points and the graph need no more. */
#ifndef GHAL_OP_H
#define GHAL_OP_H

#include <gpuhal/ops.h>

#include "ops/fused.h"

#include <stddef.h>

struct ghal_op;

typedef enum ghal_use {
    GHAL_USE_READ,   /* these three are views */
    GHAL_USE_WRITE,  /* every element, whatever it held */
    GHAL_USE_UPDATE, /* read, or written only in part */
    GHAL_USE_WEIGHT, /* a pointer to one */
} ghal_use;

/* A field of the descriptor that names memory. It may be absent. */
typedef struct ghal_operand {
    const char *name;
    size_t offset;
    ghal_use use;
} ghal_operand;

enum { GHAL_MOST_OPERANDS = 16 };

typedef struct ghal_op_type {
    const char *name;
    size_t desc_size;
    /* Checks a descriptor of that size, and launches its kernels. */
    gpuhal_status (*run)(const struct ghal_op *op, const void *desc);
    bool (*supports)(const gpuhal_type_info *type); /* as gpuhal_op_is_supported */
    const ghal_operand *operands;                   /* ended by one with no name */
} ghal_op_type;

#define GHAL_DECLARE_OP(NAME, name) extern const ghal_op_type ghal_##name##_op;
GHAL_OPS(GHAL_DECLARE_OP)
GHAL_FUSED_OPS(GHAL_DECLARE_OP)

/* Defines an op from run_<name>, which takes its own descriptor. The rest are its operands. */
#define GHAL_DEFINE_OP(name, supports, ...)                                                     \
    _Static_assert(sizeof((ghal_operand[]){__VA_ARGS__}) <=                                     \
                       GHAL_MOST_OPERANDS * sizeof(ghal_operand),                               \
                   #name);                                                                      \
    static gpuhal_status run_any_##name(const struct ghal_op *op, const void *desc) {           \
        return run_##name(op, desc);                                                            \
    }                                                                                           \
    const ghal_op_type ghal_##name##_op = {#name, sizeof(gpuhal_##name##_desc), run_any_##name, \
                                           supports, (const ghal_operand[]){__VA_ARGS__, {NULL}}};
#define GHAL_USES(name, use, field) \
    { #field, offsetof(gpuhal_##name##_desc, field), GHAL_USE_##use }

bool ghal_is_f32(const gpuhal_type_info *type);
bool ghal_is_f16(const gpuhal_type_info *type);
bool ghal_is_float(const gpuhal_type_info *type);
bool ghal_has_decoder(const gpuhal_type_info *type);

const ghal_op_type *ghal_op_type_of(gpuhal_op op);

/* What each gpuhal_op_* entry point does. */
gpuhal_status ghal_op_enqueue(gpuhal_queue *queue, gpuhal_op which, const void *desc);

/* For an op whose work outgrows its operands, so that backends can size their submissions. */
void ghal_op_set_cost(const struct ghal_op *op, uint64_t multiply_adds);

/* In bytes. An op that runs no kernel binds nothing. */
typedef struct ghal_op_needs {
    uint64_t scratch;
    uint64_t largest_binding;
    uint32_t kernels; /* a count */
} ghal_op_needs;

/* Checks a descriptor, and runs nothing. */
gpuhal_status ghal_op_measure(gpuhal_device *device, gpuhal_op op, const void *desc,
                              ghal_op_needs *needs);

/* Refuses a whole descriptor that names a temporary of any graph but the one `queue` records. */
gpuhal_status ghal_op_check_temporaries(const gpuhal_queue *queue, const ghal_op_type *type,
                                        const void *desc);

#endif
