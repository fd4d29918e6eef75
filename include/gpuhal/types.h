/* Tensor element types. Everything here is thread-safe. */
#ifndef GPUHAL_TYPES_H
#define GPUHAL_TYPES_H

#include <gpuhal/base.h>
#include <gpuhal/type_list.h>

GPUHAL_BEGIN_DECLS

#define GPUHAL_MAX_RANK 4

/* GPUHAL_TYPE_F32, GPUHAL_TYPE_Q4_K and so on. The values are GGUF's ids. */
typedef enum gpuhal_type {
#define GPUHAL_TYPE_ENUMERATOR(NAME, name, id, weights, bytes) GPUHAL_TYPE_##NAME = (id),
    GPUHAL_WEIGHT_TYPES(GPUHAL_TYPE_ENUMERATOR) GPUHAL_PLAIN_TYPES(GPUHAL_TYPE_ENUMERATOR)
#undef GPUHAL_TYPE_ENUMERATOR
        GPUHAL_TYPE_MAX_ENUM = 0x7fffffff /* lets the enum hold an id that this release lacks */
} gpuhal_type;

/* Owned by the library; later releases may add fields at the end. */
typedef struct gpuhal_type_info {
    const char *name; /* "Q4_K" */
    gpuhal_type type;
    uint32_t block_weights;
    uint32_t block_bytes;
    uint32_t tail_bytes; /* after a tensor's last block; I2_S keeps its f32 scale there */
    bool has_decoder;    /* it can be expanded to floats and multiplied by */
} gpuhal_type_info;

/* NULL for an unknown or retired id. */
GPUHAL_API const gpuhal_type_info *gpuhal_type_get_info(gpuhal_type type);

/* Finds a type by its name, in either case. */
GPUHAL_API gpuhal_status gpuhal_type_from_name(const char *name, gpuhal_type *type);

/* The bytes of a tensor of `rows` rows, tail included. A row must be whole blocks. */
GPUHAL_API gpuhal_status gpuhal_type_tensor_size(gpuhal_type type, uint64_t columns, uint64_t rows,
                                                 uint64_t *bytes);

GPUHAL_END_DECLS
#endif
