/* The options that say where a model's layers go. */
#ifndef CLI_PLACING_H
#define CLI_PLACING_H

#include "common/args.h"

#include <gpuhal/plan.h>

typedef struct cli_placing {
    const char *devices; /* "cuda:0,cuda:1" */
    const char *split;   /* "cuda:0=20,cpu" */
    cli_list budgets;
    uint64_t headroom;
} cli_placing;

/* Entries for a cli_option table. Each program words its own --device. */
#define CLI_SPLIT_OPTION(target)                                                           \
    {                                                                                      \
        "--split", "ID=N,...", "these layers on these devices, in order; one may omit =N", \
            .text = (target)                                                               \
    }
#define CLI_MEMORY_OPTION(target) \
    { "--memory", "SIZE", "plan for this much on each GPU in turn", .sizes = (target) }

typedef struct cli_targets {
    size_t count;
    gpuhal_plan_target_desc items[CLI_MAX_LIST];
    char names[CLI_MAX_LIST][48];
} cli_targets;

/* Wrong usage ends the program. `targets` points into itself. */
void cli_read_targets(const char *usage, const cli_placing *placing, cli_targets *targets);

/* Gives the budgets that name no device to the machine's GPUs, as far as those go. */
gpuhal_status cli_assign_gpus(gpuhal_allocator *allocator, cli_targets *targets);

#endif
