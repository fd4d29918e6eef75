/* The reservations that were passed on to this process. Nothing here locks. */
#ifndef GHAL_INHERITANCE_H
#define GHAL_INHERITANCE_H

#include "ledger/ledger.h"

enum { GHAL_MAX_INHERITED = 32 };

typedef struct ghal_inherited {
    uint64_t id;      /* never changes */
    bool is_lost;     /* it has ended, or left the ledger with no descriptor to restore it from */
    ghal_lease lease; /* if this account restored it */
} ghal_inherited;

typedef struct ghal_inheritance {
    ghal_inherited items[GHAL_MAX_INHERITED]; /* the innermost last */
    uint32_t count;
} ghal_inheritance;

/* Reads GPUHAL_INHERIT_VARIABLE, and refuses an id that neither the ledger nor an inherited
 * descriptor knows. One that has ended since is accepted: a daemon outlives what started it. */
gpuhal_status ghal_inheritance_init(ghal_inheritance *inheritance, ghal_ledger *ledger);
void ghal_inheritance_deinit(ghal_inheritance *inheritance);

/* Publishes again each living one that was cleaned out of the ledger. After an exec, its maker is
 * no longer there to do so. */
gpuhal_status ghal_inheritance_refresh(ghal_inheritance *inheritance, ghal_ledger *ledger);

bool ghal_inheritance_has(const ghal_inheritance *inheritance, uint64_t id);
/* The innermost among the records, or NULL. */
const ghal_record *ghal_inheritance_find(const ghal_inheritance *inheritance,
                                         const ghal_records *records);

#endif
