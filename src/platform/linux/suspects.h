/* Telling what a driver changed from what another of the host's threads changed meanwhile. A
 * driver's code is the shared objects that were loaded during this or an earlier guarded call. */
#ifndef GHAL_SUSPECTS_H
#define GHAL_SUSPECTS_H

#include <gpuhal/base.h>

enum { GHAL_MAX_OBJECTS = 2048 };

/* The process as a call begins. */
typedef struct ghal_suspects {
    bool alone; /* it has no other thread, so every change is the driver's */
    size_t count;
    const void *loaded[GHAL_MAX_OBJECTS];
} ghal_suspects;

void ghal_suspects_begin(ghal_suspects *suspects);
/* Remembers the objects that the call loaded. */
void ghal_suspects_end(const ghal_suspects *suspects);

typedef enum ghal_owner { GHAL_OWNER_HOST, GHAL_OWNER_DRIVER, GHAL_OWNER_LLVM } ghal_owner;

/* Of the code at an address. LLVM is known by its name, since a host may link the driver's. */
ghal_owner ghal_owner_of_code(const ghal_suspects *suspects, uintptr_t address);
/* Whether a driver holds `name` as a string, and so could have set a variable of that name. */
bool ghal_driver_spells(const ghal_suspects *suspects, const char *name);

#endif
