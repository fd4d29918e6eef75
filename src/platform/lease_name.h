/* What a lease's file is called, on every system. */
#ifndef GHAL_LEASE_NAME_H
#define GHAL_LEASE_NAME_H

#include "platform/path.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct ghal_lease_name {
    char text[32];
} ghal_lease_name;

static inline ghal_lease_name ghal_lease_name_of(uint64_t id) {
    ghal_lease_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".lease", id);
    return name;
}

/* False if it does not fit. */
static inline bool ghal_lease_path_of(const char *folder, uint64_t id, char path[GHAL_PATH_SIZE]) {
    return snprintf(path, GHAL_PATH_SIZE, "%s/%s", folder, ghal_lease_name_of(id).text) <
           GHAL_PATH_SIZE;
}

/* False for any other file. */
static inline bool ghal_lease_id_of(const char *name, uint64_t *id) {
    *id = strtoull(name, NULL, 10);
    return strcmp(name, ghal_lease_name_of(*id).text) == 0;
}

#endif
