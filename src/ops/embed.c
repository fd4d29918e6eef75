#include "ops/embed.h"

#include "ops/operands.h"
#include "platform/error.h"
#include "platform/numbers.h"

static gpuhal_status check_embed(const ghal_op *op, const gpuhal_embed_desc *desc,
                                 ghal_embed *embed) {
    ghal_tensor *ids = &embed->ids;
    ghal_tensor *output = &embed->output;
    GHAL_TRY(ghal_check_weight(op, desc->table, "table", 2, &embed->table));
    GHAL_REQUIRE(embed->table->segment_count, "table is empty");
    GHAL_TRY(ghal_tensor_required(op->device, &desc->ids, "ids", GPUHAL_TYPE_I32, 1, ids));
    GHAL_TRY(ghal_tensor_required(op->device, &desc->output, "output", GPUHAL_TYPE_F32, 2, output));
    GHAL_TRY(ghal_tensor_check_shape(output, embed->table->shape[0], ids->shape[0], 1));
    GHAL_TRY(GHAL_CHECK_OUTPUT(output, 0, ids));
    return ghal_tensor_check_spares(output, embed->table);
}

static gpuhal_status run_embed(const ghal_op *op, const gpuhal_embed_desc *desc) {
    ghal_embed embed;
    GHAL_TRY(check_embed(op, desc, &embed));
    if (!embed.output.span)
        return GPUHAL_OK;
    GHAL_TRY_TUNED(op, embed, &embed);

    const gpuhal_weight_info *table = embed.table;
    embed_launch launch = {
        op, .args = {.columns = embed.output.shape[0], .rows = (uint32_t)table->shape[1]}};
    GHAL_BIND(&launch, ids, &embed.ids, READ);
    GHAL_BIND_ROWS(&launch, output, &embed.output, WRITE);
    uint64_t groups = ghal_divide_up(launch.args.columns, POINTWISE_SPAN) * embed.ids.shape[0];
    for (uint32_t i = 0; i < table->segment_count; i++) {
        GHAL_BIND_SEGMENT(&launch, table, &table->segments[i]);
        GHAL_TRY(GHAL_LAUNCH_PORTABLE(&launch, embed, groups));
    }
    return GPUHAL_OK;
}

GHAL_DEFINE_OP(embed, ghal_has_decoder, GHAL_USES(embed, WEIGHT, table),
               GHAL_USES(embed, READ, ids), GHAL_USES(embed, WRITE, output))
