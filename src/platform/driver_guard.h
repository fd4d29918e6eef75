/* Drivers take over signals and set variables as they start or compile: PoCL, through LLVM,
 * replaces fifteen handlers and the thread's alternate stack. A guard around such a call is a
 * thread guard (thread.h) that on Linux also undoes those changes, but not those of the host's
 * threads.
 */
#ifndef GHAL_DRIVER_GUARD_H
#define GHAL_DRIVER_GUARD_H

#include <gpuhal/base.h>

typedef struct ghal_driver_guard ghal_driver_guard;

gpuhal_status ghal_driver_guard_begin(const gpuhal_host_allocator *allocator,
                                      ghal_driver_guard **guard);
/* On the same thread. Leaves its message as it was. NULL does nothing. */
void ghal_driver_guard_end(ghal_driver_guard *guard);

/* A caller's kernel may divide an integer by zero, and on x86 a CPU driver survives that by a
 * handler of SIGFPE, which a guard has taken away. While anyone holds these, that handler gets the
 * divisions of drivers' threads, and the host's gets every other SIGFPE. */
void ghal_division_handler_retain(void);
void ghal_division_handler_release(void);

#endif
