/* What one check works with. After the first failure every call here does nothing, and gives
 * objects that the library refuses, so a check reads straight through. */
#ifndef SELFTEST_RIG_H
#define SELFTEST_RIG_H

#include "common/reference.h"

#include <gpuhal/gpuhal.h>

enum { RIG_MAX_BUFFERS = 16, RIG_MAX_VALUES = 1 << 14 };

typedef struct rig {
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_type type; /* of the weights, for a check that is run for each */
    bool failed;
    char message[1024];
    double error;
    uint64_t random;
    gpuhal_buffer *buffers[RIG_MAX_BUFFERS];
    uint32_t buffer_count;

    /* Room for a check's values, by its own arrangement. */
    float inputs[3][RIG_MAX_VALUES];
    double expected[RIG_MAX_VALUES];
    union {
        float floats[RIG_MAX_VALUES];
        int32_t integers[RIG_MAX_VALUES];
        uint8_t bytes[RIG_MAX_VALUES * sizeof(float)];
    } raw;
} rig;

void rig_note(rig *r, gpuhal_status status);
#define RIG_DO(r, call) ((r)->failed ? (void)0 : rig_note(r, call))
#define RIG_OP(r, name, ...) \
    RIG_DO(r, gpuhal_op_##name((r)->queue, GPUHAL_DESC(gpuhal_##name##_desc, __VA_ARGS__)))

uint32_t rig_random(rig *r);

/* It is released when the check ends. */
gpuhal_buffer *rig_buffer(rig *r, uint64_t size, uint32_t flags);

/* A packed tensor that holds `data`, or NaNs for NULL. Trailing sizes of zero lower its rank. */
gpuhal_view rig_tensor(rig *r, gpuhal_type type, const void *data, uint32_t n0, uint32_t n1,
                       uint32_t n2);

/* Fills `values` with multiples of 1/1024 in [-1, 1], which f16 holds exactly, and uploads them. */
gpuhal_view rig_floats(rig *r, float *values, uint32_t n0, uint32_t n1, uint32_t n2);

/* Waits, and compares an F32 or I32 tensor with r->expected. */
void rig_compare(rig *r, const char *what, gpuhal_view view, double tolerance);
/* The same for values that are in r->raw already. */
void rig_judge(rig *r, const char *what, gpuhal_type type, uint64_t count, double tolerance);

#endif
