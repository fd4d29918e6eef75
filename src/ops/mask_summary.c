#include "ops/dialect.h"

#include "ops/kv_cache.h"
#include "platform/error.h"

_Static_assert(GPUHAL_MASK_SUMMARY_LENGTH(32 * MASK_TILE) == MASK_HEADER + 1 &&
                   GPUHAL_MASK_SUMMARY_LENGTH(32 * MASK_TILE + 1) == MASK_HEADER + 2,
               "the API's length is the kernel's");

enum { SOFTWARE_CAPACITY = 8 * LONGEST_RUN };

static gpuhal_status run_mask_summary(const ghal_op *op, const gpuhal_mask_summary_desc *desc) {
    ghal_tensor mask;
    ghal_tensor summary;
    GHAL_TRY(ghal_tensor_required(op->device, &desc->mask, "mask", GPUHAL_TYPE_F16, 2, &mask));
    GHAL_TRY(
        ghal_tensor_required(op->device, &desc->summary, "summary", GPUHAL_TYPE_I32, 2, &summary));
    const uint32_t capacity = mask.shape[0];
    const uint32_t most = ghal_cuts_loops_short(op) ? SOFTWARE_CAPACITY : GHAL_MAX_CAPACITY;
    GHAL_REQUIRE(capacity, "mask has no columns");
    if (capacity > most)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "mask has %u columns; the most on %s is %u", capacity,
                         op->info->id, most);
    GHAL_TRY(
        ghal_tensor_check_shape(&summary, GPUHAL_MASK_SUMMARY_LENGTH(capacity), mask.shape[1], 1));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&summary, 0, &mask));
    if (!mask.span)
        return GPUHAL_OK;

    mask_summary_launch launch = {op, .args = {.groups = mask.shape[1], .capacity = capacity}};
    GHAL_BIND_ROWS(&launch, mask, &mask, READ);
    GHAL_BIND_ROWS(&launch, summary, &summary, WRITE);
    GHAL_TRY_TUNED(op, mask_summary, &launch); /* a rule finds the tokens in `groups` */
    return GHAL_LAUNCH_PORTABLE(&launch, mask_summary, mask.shape[1]);
}

GHAL_DEFINE_OP(mask_summary, ghal_is_f16, GHAL_USES(mask_summary, READ, mask),
               GHAL_USES(mask_summary, WRITE, summary))
