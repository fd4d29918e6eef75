#include "backends/cuda/nvml.h"

#include "platform/identity.h"
#include "platform/library.h"

void ghal_nvml_init(ghal_nvml *nvml, const char *name) {
    *nvml = (ghal_nvml){.name = name};
    pthread_mutex_init(&nvml->lock, NULL);
}

void ghal_nvml_deinit(ghal_nvml *nvml) {
    if (nvml->library) {
        nvml->shut_down();
        ghal_library_close(nvml->library);
    }
    pthread_mutex_destroy(&nvml->lock);
}

static void start(ghal_nvml *nvml) {
    void *library;
    int (*initialise)(void);
    if (ghal_library_open((const char *const[]){nvml->name, NULL}, &library) != GPUHAL_OK)
        return;
    if (ghal_library_find(library, "nvmlInit_v2", &initialise) &&
        ghal_library_find(library, "nvmlShutdown", &nvml->shut_down) &&
        ghal_library_find(library, "nvmlDeviceGetHandleByUUID", &nvml->find_device) &&
        ghal_library_find(library, "nvmlDeviceGetMemoryInfo", &nvml->get_memory) &&
        initialise() == 0)
        nvml->library = library;
    else
        ghal_library_close(library);
}

static bool find_device(const ghal_nvml *nvml, const char *prefix, const uint8_t uuid[16],
                        void **device) {
    char text[GHAL_UUID_TEXT_SIZE];
    ghal_format_uuid(text, prefix, uuid);
    return nvml->find_device(text, device) == 0;
}

bool ghal_nvml_free_bytes(ghal_nvml *nvml, const uint8_t uuid[16], uint64_t *bytes) {
    pthread_mutex_lock(&nvml->lock);
    if (!nvml->was_tried)
        start(nvml);
    nvml->was_tried = true;
    pthread_mutex_unlock(&nvml->lock);

    void *device;
    ghal_nvml_memory memory;
    if (!nvml->library ||
        !(find_device(nvml, "GPU", uuid, &device) || find_device(nvml, "MIG", uuid, &device)) ||
        nvml->get_memory(device, &memory) != 0)
        return false;
    *bytes = memory.free;
    return true;
}
