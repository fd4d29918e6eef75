/* A rank's share of a model. */
#include "loader/stage.h"

#include "platform/error.h"
#include "platform/numbers.h"

gpuhal_share gpuhal_share_of(uint64_t total, uint32_t rank, uint32_t rank_count) {
    if (rank >= rank_count)
        return (gpuhal_share){total, 0};
    uint64_t each = total / rank_count;
    uint64_t spare = total % rank_count;
    return (gpuhal_share){rank * each + ghal_min(rank, spare), each + (rank < spare)};
}

gpuhal_status ghal_stage_of_rank(const gpuhal_gguf *file, const gpuhal_load_desc *desc,
                                 ghal_stage *stage) {
    uint32_t layers;
    GHAL_TRY(gpuhal_gguf_count_layers(file, &layers));
    GHAL_REQUIRE(desc->rank_count <= layers, "%u layers cannot be shared by %u ranks", layers,
                 desc->rank_count);
    gpuhal_share share = gpuhal_share_of(layers, desc->rank, desc->rank_count);
    *stage = (ghal_stage){(uint32_t)share.first, (uint32_t)share.count, desc->rank == 0,
                          desc->rank == desc->rank_count - 1};
    return GPUHAL_OK;
}
