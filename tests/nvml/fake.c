/* NVML on a machine with a GPU, a partition of one, and a GPU that gives no figure. */
#include <stddef.h>
#include <string.h>

enum { SUCCESS = 0, UNINITIALISED = 1, NOT_SUPPORTED = 3, NOT_FOUND = 6 };

typedef struct gpu {
    const char *uuid;
    unsigned long long free;
} gpu;

static gpu gpus[] = {{"GPU-00112233-4455-6677-8899-aabbccddeeff", 70ULL << 30},
                     {"MIG-01112233-4455-6677-8899-aabbccddeeff", 9ULL << 30},
                     {"GPU-02112233-4455-6677-8899-aabbccddeeff", 0}};
static int users;

int fake_users(void);
int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, gpu **device);
int nvmlDeviceGetMemoryInfo(const gpu *device, unsigned long long total_free_used[3]);

int fake_users(void) {
    return users;
}

int nvmlInit_v2(void) {
    users++;
    return SUCCESS;
}

int nvmlShutdown(void) {
    users--;
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, gpu **device) {
    for (size_t i = 0; i < sizeof gpus / sizeof *gpus; i++) {
        if (strcmp(uuid, gpus[i].uuid) == 0) {
            *device = &gpus[i];
            return users ? SUCCESS : UNINITIALISED;
        }
    }
    return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(const gpu *device, unsigned long long total_free_used[3]) {
    total_free_used[0] = 80ULL << 30;
    total_free_used[1] = device->free;
    total_free_used[2] = total_free_used[0] - device->free;
    return device->free ? SUCCESS : NOT_SUPPORTED;
}
