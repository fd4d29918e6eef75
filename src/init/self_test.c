#include "init/self_test.h"

#include <gpuhal/backend.h>
#include <gpuhal/ops.h>

#include "kernels/ops/signatures.h"
#include "platform/error.h"

#include <string.h>

/* Every thread of a workgroup gets eight columns, and some get eight more. */
enum { BLOCK = 32, BLOCKS = PORTABLE_THREADS * 8 / BLOCK + 2, COLUMNS = BLOCKS * BLOCK, ROWS = 3 };

/* Q8_0 with a scale of one half. All values are small multiples of that, so any order of adding
 * them gives the same float. */
typedef struct product {
    struct {
        uint8_t scale[2];
        int8_t codes[BLOCK];
    } blocks[ROWS][BLOCKS];
    float input[COLUMNS];
    float expected[ROWS];
    float found[ROWS];

    gpuhal_queue *queue;
    gpuhal_weight *weight;
    gpuhal_buffer *input_buffer;
    gpuhal_buffer *output_buffer;
} product;

static void make_values(product *p) {
    static const uint8_t one_half[] = {0x00, 0x38};
    for (int column = 0; column < COLUMNS; column++) {
        p->input[column] = (float)(column % 13 - 4);
        for (int row = 0; row < ROWS; row++) {
            int code = (column * 37 + row * 101) % 251 - 123;
            memcpy(p->blocks[row][column / BLOCK].scale, one_half, sizeof one_half);
            p->blocks[row][column / BLOCK].codes[column % BLOCK] = (int8_t)code;
            p->expected[row] += 0.5f * (float)code * p->input[column];
        }
    }
}

static gpuhal_status create_objects(gpuhal_device *device, product *p) {
    GHAL_TRY(gpuhal_queue_create(device, NULL, &p->queue));
    GHAL_TRY(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof p->input),
                                  &p->input_buffer));
    GHAL_TRY(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof p->found),
                                  &p->output_buffer));
    return gpuhal_weight_create(device,
                                GPUHAL_DESC(gpuhal_weight_desc, .type = GPUHAL_TYPE_Q8_0, .rank = 2,
                                            .shape = {COLUMNS, ROWS}, .data = p->blocks),
                                &p->weight);
}

static gpuhal_status multiply(product *p) {
    GHAL_TRY(gpuhal_queue_write(p->queue, p->input_buffer, 0, p->input, sizeof p->input));
    /* New memory may hold the right answer from another context's check. */
    GHAL_TRY(gpuhal_queue_fill(p->queue, p->output_buffer, 0, 0, sizeof p->found));
    GHAL_TRY(gpuhal_op_matmul(
        p->queue,
        GPUHAL_DESC(gpuhal_matmul_desc, .flags = GPUHAL_MATMUL_PRECISE, .weight = p->weight,
                    .input = gpuhal_view_1d(p->input_buffer, 0, GPUHAL_TYPE_F32, COLUMNS),
                    .output = gpuhal_view_1d(p->output_buffer, 0, GPUHAL_TYPE_F32, ROWS))));
    GHAL_TRY(gpuhal_queue_read(p->queue, p->found, p->output_buffer, 0, sizeof p->found));
    GHAL_TRY(gpuhal_queue_finish(p->queue));
    for (int row = 0; row < ROWS; row++)
        if (p->found[row] != p->expected[row])
            return GHAL_FAIL(GPUHAL_ERROR_BACKEND, "row %d of a Q8_0 product is %.9g, not %.9g",
                             row, p->found[row], p->expected[row]);
    return GPUHAL_OK;
}

gpuhal_status ghal_check_known_answers(gpuhal_device *device) {
    if (!gpuhal_op_is_supported(device, GPUHAL_OP_MATMUL, GPUHAL_TYPE_Q8_0))
        return GPUHAL_OK;
    gpuhal_context *context = gpuhal_device_context(device);
    product *p = gpuhal_host_allocate(context, sizeof *p);
    if (!p)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    make_values(p);
    gpuhal_status status = create_objects(device, p);
    ghal_failure outcome;
    ghal_failure_keep(&outcome, status == GPUHAL_OK ? multiply(p) : status);
    gpuhal_queue_release(p->queue);
    gpuhal_weight_release(p->weight);
    gpuhal_buffer_release(p->input_buffer);
    gpuhal_buffer_release(p->output_buffer);
    gpuhal_host_free(context, p);
    return outcome.status == GPUHAL_OK ? GPUHAL_OK : ghal_failure_raise(&outcome);
}
