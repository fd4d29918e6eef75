#include "backends/cpu/ops/rules.h"

#include "backends/cpu/ops/loops.h"
#include "platform/numbers.h"

enum { POSITIONS_PER_SPLIT = 512, MOST_SPLITS = 16, GROUPS_PER_THREAD = 2 };

gpuhal_status ghal_tuned_cpu_attention(const ghal_op *op, const ghal_attention *attention) {
    const attention_args *args = &attention->args;
    if (op->info->kind != GPUHAL_DEVICE_CPU || !ghal_cpu_loops_for(ghal_isa_best())->attend ||
        args->head_size % GHAL_CPU_HEAD_MULTIPLE)
        return GHAL_DECLINED;
    const uint32_t *cache = attention->cache.keys.shape;
    const uint64_t groups =
        ghal_divide_up(args->heads_per_kv, GHAL_CPU_HEADS) * cache[1] * attention->queries.shape[2];
    const uint64_t wanted =
        ghal_divide_up(ghal_max(op->info->compute_units, 1) * GROUPS_PER_THREAD, groups);
    const uint32_t splits = (uint32_t)ghal_min(ghal_min(wanted, MOST_SPLITS),
                                               ghal_divide_up(cache[2], POSITIONS_PER_SPLIT));
    ghal_launch launch = {.op = op};
    return ghal_launch_attention(&launch, &ghal_cpu_attention_kernel, attention, groups, splits);
}
