#include "selftest/run.h"

#include "common/args.h"
#include "selftest/checks.h"

#include <stdlib.h>

enum { NO_OP = -1 };

typedef struct check {
    const char *name; /* or NULL for the type's */
    void (*run)(rig *r);
    int op; /* the op that it needs, and on which type */
    gpuhal_type type;
} check;

#define WEIGHT_CHECK(NAME, ...) {NULL, check_weights, GPUHAL_OP_MATMUL, GPUHAL_TYPE_##NAME},

static const check checks[] = {{"transfers", check_transfers, NO_OP},
                               {"events", check_events, NO_OP},
                               {"loader", check_loader, NO_OP},
                               {"command_list", check_command_list, GPUHAL_OP_ELEMENTWISE},
                               {"elementwise", check_elementwise, GPUHAL_OP_ELEMENTWISE},
                               {"norm", check_norm, GPUHAL_OP_NORM},
                               {"softmax", check_softmax, GPUHAL_OP_SOFTMAX},
                               {"top_k", check_top_k, GPUHAL_OP_TOP_K},
                               {"rope", check_rope, GPUHAL_OP_ROPE},
                               {"attention", check_attention, GPUHAL_OP_ATTENTION, GPUHAL_TYPE_F16},
                               GPUHAL_WEIGHT_TYPES(WEIGHT_CHECK)};

static void perform(gpuhal_device *device, const check *item, rig *r, selftest_result *result) {
    r->device = device;
    r->type = item->type;
    r->random = 1;
    RIG_DO(r, gpuhal_queue_create(device, NULL, &r->queue));
    item->run(r);
    gpuhal_queue_release(r->queue);
    for (uint32_t i = 0; i < r->buffer_count; i++)
        gpuhal_buffer_release(r->buffers[i]);
    result->outcome = r->failed ? SELFTEST_FAILED : SELFTEST_PASSED;
    result->error = r->error;
    result->message = r->message;
}

void selftest_run(gpuhal_device *device, void (*report)(void *user, const selftest_result *result),
                  void *user) {
    for (const check *item = checks; item < checks + CLI_COUNT(checks); item++) {
        selftest_result result = {item->name ? item->name : gpuhal_type_get_info(item->type)->name,
                                  SELFTEST_FAILED, 0, "out of host memory"};
        rig *r = calloc(1, sizeof *r);
        if (item->op != NO_OP && !gpuhal_op_is_supported(device, (gpuhal_op)item->op, item->type)) {
            result.outcome = SELFTEST_SKIPPED;
            result.message = "the device does not run it";
        } else if (r) {
            perform(device, item, r, &result);
        }
        report(user, &result);
        free(r);
    }
}
