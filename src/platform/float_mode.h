/* The library computes in the default floating-point mode, whatever its caller's is: rounding to
 * nearest, with subnormals, and with no traps. */
#ifndef GHAL_FLOAT_MODE_H
#define GHAL_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>

typedef struct ghal_float_mode {
    bool changed;
    fenv_t callers;
} ghal_float_mode;

/* For the calling thread, and for the threads that it starts before it leaves. */
void ghal_float_mode_enter(ghal_float_mode *mode);
void ghal_float_mode_leave(const ghal_float_mode *mode);

/* The same until the end of the block. Any call into a driver needs it, since their own arithmetic
 * would set off a caller's traps. */
#define GHAL_DEFAULT_FLOAT_MODE()                                                 \
    __attribute__((cleanup(ghal_float_mode_leave))) ghal_float_mode callers_mode; \
    ghal_float_mode_enter(&callers_mode)

#endif
