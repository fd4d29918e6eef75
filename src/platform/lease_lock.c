/* Waiting for a folder's lock, on every system. */
#include "platform/lease.h"

#include "platform/clock.h"

enum { POLL_INTERVAL = 500 * 1000 };

bool ghal_lease_folder_lock(ghal_lease_folder *folder, uint64_t timeout) {
    uint64_t deadline = ghal_deadline(timeout);
    ghal_lock_result result;
    while ((result = ghal_lease_folder_try_lock(folder)) == GHAL_LOCK_BUSY && ghal_now() < deadline)
        ghal_sleep(POLL_INTERVAL);
    return result == GHAL_LOCK_TAKEN;
}
