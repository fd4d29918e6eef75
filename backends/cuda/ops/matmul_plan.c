/* Tries each shape of tile and each split of the columns against a model of their time, which is in
 * cycles and was fitted to an H200. */
#include "backends/cuda/ops/matmul_plan.h"

#include <stdatomic.h>
#include <string.h>

enum {
    TILE_UNIT = 32,   /* tokens */
    SPLIT_UNIT = 256, /* columns; whole chunks of every type */
    MOST_SPLITS = 16,
    KEPT_PLANS = 16,
};

/* Products that run side by side, and so are planned together. It is all that a plan depends on. */
typedef struct problem {
    uint32_t major, units, shared_size; /* of the device */
    uint32_t tokens, columns, experts;
    uint32_t rows[MAX_MATRICES]; /* with the gate's */
    uint32_t is_grouped, is_gated, is_float;
    uint32_t stage;         /* a warp's, of the widest type; the rest is of the first */
    uint32_t step;          /* in columns */
    uint32_t step_bits;     /* of a row */
    uint32_t unpack_cycles; /* for a step of four warps, among others */
    uint32_t lone_cycles;   /* and with none to hide their waits */
} problem;

typedef struct timed_plan {
    ghal_tile_plan plan;
    double time;
} timed_plan;

static double larger(double a, double b) {
    return a > b ? a : b;
}

static uint64_t stage_of(const gpuhal_weight_info *weight) {
    const gpuhal_type_info *type = gpuhal_type_get_info(weight->type);
    return TILE_STAGE(type->block_weights, type->block_bytes);
}

static problem problem_of(const ghal_op *op, const ghal_matmul *matmul, uint32_t tokens,
                          uint32_t first, uint32_t end) {
    const gpuhal_weight_info *weight = matmul->products[first].weight;
    const gpuhal_type_info *type = gpuhal_type_get_info(weight->type);
    problem p = {.major = op->info->compute_major,
                 .units = ghal_compute_units(op->info),
                 .shared_size = op->info->max_shared_size,
                 .tokens = tokens,
                 .columns = matmul->columns,
                 .experts = (uint32_t)weight->shape[2],
                 .is_grouped = matmul->ids.buffer != NULL,
                 .is_gated = !first && matmul->gate};
    p.stage = p.is_gated ? (uint32_t)stage_of(matmul->gate) : 0;
    for (uint32_t i = first; i < end; i++) {
        p.stage = (uint32_t)ghal_max(p.stage, stage_of(matmul->products[i].weight));
        p.rows[i] = (uint32_t)matmul->products[i].weight->shape[1] << (!i && p.is_gated);
    }
    p.step = type->type == GPUHAL_TYPE_F32 ? 32 : 64;
    p.is_float = TILE_IS_LINE(type->block_weights, type->block_bytes);
    p.step_bits = p.step * 8 * type->block_bytes / type->block_weights;
    p.unpack_cycles = p.is_float ? 150 : ghal_has_unpacker(type->type) ? 255 : 720;
    p.lone_cycles = p.is_float ? 250 : ghal_has_unpacker(type->type) ? 395 : 1250;
    return p;
}

static uint64_t row_tiles(const problem *p, uint32_t warps) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < MAX_MATRICES; i++)
        count += ghal_divide_up(p->rows[i], (uint64_t)warps * 16);
    return count;
}

/* Gives the rings what `resident` thread blocks can each have. The sums later take their place. */
static bool share_memory(const problem *p, ghal_tile_plan *plan, uint32_t resident) {
    const uint32_t most =
        (p->shared_size + RESERVED_SHARED) / resident - RESERVED_SHARED - MATMUL_HEADER;
    const uint32_t stage = plan->teams * plan->tile * MATMUL_LINE, chunk = plan->warps * p->stage;
    const uint32_t sums = plan->tile * (plan->warps * 16 + 4) * (uint32_t)sizeof(float);
    plan->depth = MATMUL_MOST_DEPTH;
    while (plan->depth > 2 && plan->depth * chunk + (p->is_float ? plan->depth : 5) * stage > most)
        plan->depth--;
    const uint32_t chunks = plan->depth * chunk;
    if (chunks + (resident > 1 ? 3 : 2) * stage > most || sums > most)
        return false;
    plan->stages = (uint32_t)ghal_min((most - chunks) / stage,
                                      ghal_min(plan->warps / plan->teams, MATMUL_MOST_STAGES));
    /* One more on a multiprocessor would leave another idle. */
    plan->shared_size =
        (uint32_t)ghal_max(MATMUL_HEADER + ghal_max(chunks + plan->stages * stage, sums),
                           p->shared_size / (resident + 1));
    return true;
}

/* For thread blocks that share a multiprocessor. They are bound by its tensor cores, by unpacking,
 * by the L2 cache, or by each warp's doing these in turn. */
static double turn_time(const problem *p, const ghal_tile_plan *plan, uint64_t blocks) {
    const double groups = (double)blocks * plan->warps / 4;
    const double count =
        (double)ghal_min(plan->tile, ghal_round_up(p->tokens * 5 / 4 / p->experts, TILE_UNIT));
    const double products = count * (p->major == 9 ? 2 : 4);
    const double loads =
        ((double)blocks * plan->teams * count * MATMUL_LINE + groups * 8 * p->step_bits) / 64;
    const double step =
        larger(larger(groups * larger(products + (p->is_float ? 8 : 56), p->unpack_cycles), loads),
               p->lone_cycles + products * 1.75);
    const double waits = plan->stages < 3 || (p->is_float && plan->depth < 3) ? 1.2
                         : plan->stages < 4                                   ? 1.04
                                                                              : 1;
    return step * waits * plan->split_columns / p->step + 4000 + groups / plan->teams * count * 10;
}

/* Zero if it does not fit, or is split more than would fill the device. */
static double complete_plan(const problem *p, ghal_tile_plan *plan, uint32_t splits) {
    const uint32_t columns = p->columns, units = p->units;
    plan->split_columns = (uint32_t)ghal_round_up(
        ghal_divide_up(columns, (uint64_t)splits * plan->teams), SPLIT_UNIT);
    plan->splits = (uint32_t)ghal_divide_up(columns, (uint64_t)plan->split_columns * plan->teams);
    uint64_t used = plan->tiles = (uint32_t)ghal_divide_up(p->tokens, plan->tile);
    if (p->is_grouped) {
        plan->tiles = (uint32_t)ghal_min(plan->tiles + p->experts, p->tokens);
        /* An expert's count is uneven, so it takes a larger tile than its mean needs. */
        used =
            p->experts * ghal_divide_up((uint64_t)p->tokens * 2, (uint64_t)p->experts * plan->tile);
    }
    const uint64_t each =
        ghal_divide_up(row_tiles(p, plan->warps / plan->teams) * used * plan->splits, units);
    uint32_t resident = (uint32_t)ghal_min(MATMUL_MOST_WARPS / plan->warps, each);
    while (resident && !share_memory(p, plan, resident))
        resident--;
    if (!resident || (splits > 1 && each * plan->warps > MATMUL_MOST_WARPS))
        return 0;
    /* Thread blocks that share a multiprocessor slow each other, but in time hide each other's
     * ends. */
    const uint64_t turns = each / resident;
    const double turn = turn_time(p, plan, resident);
    const double time =
        (resident > 1 ? (double)turns * (turn * 1.02 - 3000) + (double)ghal_min(turns, 2) * 3000
                      : (double)turns * turn) +
        (each % resident ? turn_time(p, plan, each % resident) : 0);
    const double sums = (double)row_tiles(p, 1) * 16 * p->tokens * plan->splits * sizeof(float);
    return time + (plan->splits > 1 ? 4000 + sums / 16 / units : 0);
}

static void try_splits(const problem *p, ghal_tile_plan plan, timed_plan *best) {
    for (uint32_t splits = 1; splits <= MOST_SPLITS; splits += splits < 8 ? 1 : 4) {
        const double time = complete_plan(p, &plan, splits);
        if (time == 0)
            return;
        if (!best->plan.tile || time < best->time)
            *best = (timed_plan){plan, time};
    }
}

static timed_plan search(problem p) {
    timed_plan best = {0};
    const uint32_t largest =
        (uint32_t)ghal_min(ghal_round_up(p.tokens, TILE_UNIT), MATMUL_MOST_TOKENS);
    for (uint32_t tile = largest; tile; tile -= TILE_UNIT)
        for (uint32_t warps = 4; warps <= MATMUL_MOST_WARPS; warps *= 2)
            for (uint32_t teams = 1; teams <= (warps == 4 || p.is_gated ? 1 : 2); teams++)
                try_splits(&p, (ghal_tile_plan){.tile = tile, .warps = warps, .teams = teams},
                           &best);
    return best;
}

/* A model's layers pose the same few problems, and searching would be a third of a graph's compile
 * time. A thread that finds the table in use does without it. */
static timed_plan best_plan(problem p) {
    static atomic_flag in_use = ATOMIC_FLAG_INIT;
    static problem posed[KEPT_PLANS];
    static timed_plan kept[KEPT_PLANS];
    static uint32_t newest;
    if (atomic_flag_test_and_set(&in_use))
        return search(p);
    uint32_t at = 0;
    while (at < KEPT_PLANS && memcmp(&posed[at], &p, sizeof p) != 0)
        at++;
    if (at == KEPT_PLANS) {
        at = newest = (newest + 1) % KEPT_PLANS;
        posed[at] = p;
        kept[at] = search(p);
    }
    const timed_plan best = kept[at];
    atomic_flag_clear(&in_use);
    return best;
}

bool ghal_tiles_fit(const ghal_op *op, const ghal_matmul *matmul) {
    const problem p = problem_of(op, matmul, TILE_UNIT, 0, matmul->product_count);
    return share_memory(&p, &(ghal_tile_plan){.tile = TILE_UNIT, .warps = 4, .teams = 1}, 1);
}

void ghal_plan_tiles(const ghal_op *op, const ghal_matmul *matmul, uint32_t tokens,
                     ghal_tile_plan plans[2]) {
    const timed_plan joint = best_plan(problem_of(op, matmul, tokens, 0, matmul->product_count));
    plans[0] = plans[1] = joint.plan;
    if (matmul->ids.buffer || matmul->product_count == 1)
        return;
    const timed_plan first = best_plan(problem_of(op, matmul, tokens, 0, 1));
    const timed_plan rest = best_plan(problem_of(op, matmul, tokens, 1, matmul->product_count));
    if (first.time + rest.time < joint.time)
        plans[0] = first.plan, plans[1] = rest.plan;
}
