/* The user's reservations across processes: one lease each. Nothing that is wrong with the ledger
 * is a failure: it is logged once, and the context goes on with what it can read. */
#ifndef GHAL_LEDGER_H
#define GHAL_LEDGER_H

#include <gpuhal/context.h>
#include <gpuhal/device.h>

#include "core/place.h"
#include "platform/lease.h"
#include "platform/process.h"

#include <stdatomic.h>

/* Two counters that only rise, so that a reader can bound what was allocated between two looks. */
typedef struct ghal_usage {
    uint64_t taken;
    uint64_t returned;
    uint64_t pending; /* being allocated now */
} ghal_usage;

/* As it is stored, with no padding. Only `usage` changes. */
typedef struct ghal_record {
    uint64_t id;
    uint64_t parent;
    uint64_t bytes;
    ghal_process process;
    ghal_place place;
    char label[64];
    ghal_usage usage;
} ghal_record;

typedef struct ghal_records {
    ghal_record *items;
    size_t count;
    size_t capacity;
} ghal_records;

typedef struct ghal_ledger {
    gpuhal_context *context;
    char path[GHAL_PATH_SIZE]; /* empty if it is off */
    atomic_bool has_warned;
} ghal_ledger;

/* Opens no file. */
gpuhal_status ghal_ledger_init(ghal_ledger *ledger, gpuhal_context *context,
                               const gpuhal_context_desc *desc);

/* Waits a short while for others who are deciding. Close `turn` to end it. */
void ghal_ledger_take_turn(ghal_ledger *ledger, ghal_lease_folder *turn);

/* Appends the living records. Fails only for host memory. */
gpuhal_status ghal_ledger_read(ghal_ledger *ledger, ghal_records *records);

/* Leaves `lease` closed if it cannot, which the next two accept. In a forked child they leave the
 * parent's record as it is. */
void ghal_ledger_publish(ghal_ledger *ledger, const ghal_record *record, ghal_lease *lease);
void ghal_ledger_update(const ghal_record *record, const ghal_lease *lease);
void ghal_ledger_withdraw(ghal_ledger *ledger, const ghal_record *record, ghal_lease *lease);

gpuhal_status ghal_records_add(gpuhal_context *context, ghal_records *records,
                               const ghal_record *record);
/* NULL if there is none. */
ghal_record *ghal_records_find(const ghal_records *records, uint64_t id);

#endif
