#include "ops/dialect.h"

#include "ops/kv_cache.h"
#include "ops/operands.h"
#include "ops/rotation.h"
#include "platform/error.h"
#include "platform/numbers.h"

#include <math.h>

enum { HEADS_PER_GROUP = 4 };

static gpuhal_status check_yarn(const gpuhal_yarn *yarn) {
    GHAL_REQUIRE(yarn->strength >= 0 && yarn->strength <= 1, "yarn.strength is not from 0 to 1");
    GHAL_REQUIRE(yarn->strength == 0 || (yarn->first_pair < yarn->last_pair &&
                                         isfinite(yarn->last_pair - yarn->first_pair)),
                 "yarn.last_pair is not above yarn.first_pair, or one is not finite");
    GHAL_REQUIRE(isfinite(yarn->magnitude), "yarn.magnitude is not finite");
    return GPUHAL_OK;
}

gpuhal_status ghal_bind_rope(const ghal_op *op, const gpuhal_rope_desc *desc, rope_launch *launch) {
    ghal_tensor input;
    ghal_tensor output;
    ghal_tensor positions;
    ghal_rotation rotation;
    GHAL_TRY(ghal_check_cached(op, &desc->input, "input", &input));
    GHAL_TRY(ghal_check_cached(op, &desc->output, "output", &output));
    GHAL_REQUIRE(output.type == input.type, "output has type %s, not %s", output.type->name,
                 input.type->name);
    GHAL_TRY(ghal_tensor_required(op->device, &desc->positions, "positions", GPUHAL_TYPE_I32, 2,
                                  &positions));
    GHAL_TRY(ghal_tensor_check_like(&output, &input));
    const uint32_t *sections = desc->sections;
    const uint32_t any_section = sections[0] | sections[1] | sections[2] | sections[3];
    GHAL_REQUIRE(any_section <= UINT16_MAX, "one of the sections is not below 2^16");
    GHAL_REQUIRE(!(desc->flags & ~(uint64_t)(any_section ? GPUHAL_ROPE_ALTERNATE_SECTIONS : 0)),
                 "flags has unknown ones, or one that needs sections");
    GHAL_TRY(ghal_tensor_check_shape(&positions, input.shape[2], any_section ? 4 : 1, 1));
    GHAL_TRY(ghal_check_head_size(op, input.shape[0]));
    GHAL_TRY(ghal_check_rotation(op, &desc->rotation, input.shape[0], &rotation));
    const gpuhal_yarn *yarn = &desc->yarn;
    GHAL_TRY(check_yarn(yarn));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 1, &input, &positions, &rotation.factors));

    const bool blends = yarn->strength != 0;
    const double slope = blends ? yarn->strength * (1 / (2 * M_PI) - rotation.first) /
                                      ((double)yarn->last_pair - yarn->first_pair)
                                : 0;
    *launch = (rope_launch){op, .args = {.options = desc->flags ? WITH_ALTERNATION : 0,
                                         .type = input.type->type,
                                         .sections_0_1 = sections[0] | sections[1] << 16,
                                         .sections_2_3 = sections[2] | sections[3] << 16,
                                         .head_size = input.shape[0],
                                         .heads = input.shape[1],
                                         .heads_per_group = HEADS_PER_GROUP,
                                         .tokens = input.shape[2],
                                         .slope_high = (float)slope,
                                         .slope_low = ghal_rounding_loss(slope),
                                         .first_pair = blends ? yarn->first_pair : 0,
                                         .last_pair = blends ? yarn->last_pair : 0,
                                         .magnitude = yarn->magnitude != 0 ? yarn->magnitude : 1}};
    GHAL_BIND_CACHED(launch, input, &input, READ);
    GHAL_BIND_ROWS(launch, positions, &positions, READ);
    GHAL_BIND_ROTATION(launch, &rotation);
    GHAL_BIND_CACHED(launch, output, &output, WRITE);
    return GPUHAL_OK;
}

static gpuhal_status run_rope(const ghal_op *op, const gpuhal_rope_desc *desc) {
    rope_launch launch;
    GHAL_TRY(ghal_bind_rope(op, desc, &launch));
    if (!launch.buffers.input.buffer)
        return GPUHAL_OK;
    GHAL_TRY_TUNED(op, rope, &launch);
    const uint64_t tokens = launch.args.tokens * (desc->input.rank > 3 ? desc->input.shape[3] : 1);
    if (gpuhal_type_get_info(desc->input.type)->block_weights > 1)
        return GHAL_LAUNCH_LINE(&launch, &op->dialect->portable[GHAL_PORTABLE_rope_blocks],
                                launch.args.heads * tokens);
    return GHAL_LAUNCH_PORTABLE(&launch, rope,
                                ghal_divide_up(launch.args.heads, HEADS_PER_GROUP) * tokens);
}

GHAL_DEFINE_OP(rope, ghal_is_cacheable, GHAL_USES(rope, READ, rotation.factors),
               GHAL_USES(rope, READ, input), GHAL_USES(rope, WRITE, output),
               GHAL_USES(rope, READ, positions))
