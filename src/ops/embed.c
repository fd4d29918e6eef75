#include "ops/dialect.h"

#include "platform/error.h"
#include "platform/numbers.h"

static gpuhal_status run_embed(const ghal_op *op, const gpuhal_embed_desc *desc) {
    const gpuhal_weight_info *table;
    ghal_tensor ids;
    ghal_tensor output;
    GHAL_TRY(ghal_check_weight(op, desc->table, "table", 2, &table));
    GHAL_REQUIRE(table->segment_count, "table is empty");
    GHAL_TRY(ghal_tensor_required(op->device, &desc->ids, "ids", GPUHAL_TYPE_I32, 1, &ids));
    GHAL_TRY(
        ghal_tensor_required(op->device, &desc->output, "output", GPUHAL_TYPE_F32, 2, &output));
    GHAL_TRY(ghal_tensor_check_shape(&output, table->shape[0], ids.shape[0], 1));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 0, &ids));
    GHAL_TRY(ghal_tensor_check_spares(&output, table));

    for (uint32_t i = 0; i < table->segment_count; i++) {
        ghal_launch launch = {.op = op};
        embed_args args = {.columns = output.shape[0],
                           .rows = (uint32_t)table->shape[1],
                           .output_s1 = output.strides[1]};
        GHAL_BIND_SEGMENT(&launch, args, table, &table->segments[i]);
        args.ids_at = ghal_bind(&launch, &ids, GPUHAL_ACCESS_READ);
        args.output_at = ghal_bind(&launch, &output, GPUHAL_ACCESS_WRITE);
        GHAL_TRY(GHAL_LAUNCH_PORTABLE(
            &launch, embed, ghal_divide_up(args.columns, POINTWISE_SPAN) * ids.shape[0], args));
    }
    return GPUHAL_OK;
}

GHAL_DEFINE_OP(embed, ghal_has_decoder, GHAL_USES(embed, WEIGHT, table),
               GHAL_USES(embed, READ, ids), GHAL_USES(embed, WRITE, output))
