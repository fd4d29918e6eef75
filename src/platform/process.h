/* Telling the user's processes apart, and what this one may do. */
#ifndef GHAL_PROCESS_H
#define GHAL_PROCESS_H

#include <gpuhal/base.h>

typedef struct ghal_process {
    uint64_t id;
    uint64_t space; /* within which ids mean something, as in a container; zero if unknown */
} ghal_process;

uint64_t ghal_process_id(void);
ghal_process ghal_process_self(void);
const char *ghal_process_name(void);

/* False if it runs, or if `self` cannot tell. */
bool ghal_process_has_ended(ghal_process process, ghal_process self);

/* A number that outlasts an exec, and tells a running process from every other that has had its id.
 * Zero if it does not run, or the system has none; GPUHAL_UNKNOWN if descriptors have run out. */
uint64_t ghal_process_start_time(ghal_process process, ghal_process self);

/* getenv, but NULL where the environment is a less privileged user's. */
const char *ghal_process_variable(const char *name);

/* Whether a file may be written up to `end`. Past the limit the system would send SIGXFSZ, which
 * kills the host, so every write asks first. */
bool ghal_process_may_write(uint64_t end);

#endif
