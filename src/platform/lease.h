/* Leases: small files in a private folder, each of which counts only while its maker holds it open.
 * The system lets go when a process dies, however it dies. */
#ifndef GHAL_LEASE_H
#define GHAL_LEASE_H

#include "platform/file.h"

/* All zero is closed, for both. */
typedef struct ghal_lease_folder {
    bool is_open;
    int descriptor;
    const char *path; /* the one it was opened by, which has to last */
} ghal_lease_folder;

typedef struct ghal_lease {
    bool is_open;
    int descriptor;
} ghal_lease;

typedef enum ghal_lock_result {
    GHAL_LOCK_TAKEN,
    GHAL_LOCK_BUSY,
    GHAL_LOCK_FAILED
} ghal_lock_result;

/* Makes `given` absolute, or for NULL names a folder in the user's runtime directory. False if the
 * result does not fit. */
bool ghal_lease_folder_path(const char *given, char path[GHAL_PATH_SIZE]);

/* Refuses a link, and, except on Windows, a folder that another user owns or could write. Without
 * `create`, one that is absent is GPUHAL_ERROR_NOT_FOUND. */
gpuhal_status ghal_lease_folder_open(const char *path, bool create, ghal_lease_folder *folder);
/* Keeps out others who lock it, until it is closed. False after `timeout` nanoseconds. */
bool ghal_lease_folder_lock(ghal_lease_folder *folder, uint64_t timeout);
/* One attempt at that. */
ghal_lock_result ghal_lease_folder_try_lock(ghal_lease_folder *folder);
void ghal_lease_folder_close(ghal_lease_folder *folder);

gpuhal_status ghal_lease_create(const ghal_lease_folder *folder, uint64_t id, ghal_lease *lease);
bool ghal_lease_write(const ghal_lease *lease, const void *bytes, size_t size, size_t offset);
bool ghal_lease_keep_across_exec(ghal_lease *lease);
void ghal_lease_remove(const ghal_lease_folder *folder, uint64_t id);
void ghal_lease_close(ghal_lease *lease);

/* Removes the leases that nobody holds. Reads up to `capacity` bytes of each other one into
 * `contents`, and calls `visit`; a failure of that ends the walk. Other files are left alone. */
typedef gpuhal_status (*ghal_lease_visitor)(void *user, uint64_t id, size_t size);
gpuhal_status ghal_lease_walk(const ghal_lease_folder *folder, void *contents, size_t capacity,
                              ghal_lease_visitor visit, void *user);

#endif
