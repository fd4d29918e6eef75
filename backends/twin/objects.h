/* What CUDA's driver API and HIP have in common. The files in this folder are compiled once for
 * each, so a shared call costs nothing and is checked against each vendor's own header.
 *
 * Before including this, a vendor defines:
 *     EITHER(cuda, hip)                       its own of two names or values
 *     TWIN(name)                              the name with its prefix: ghal_cuda_name
 *     TWIN_CALL(device, cuda, hip, ...)       calls its own of two functions, and gives a status
 *     twin_device                             with driver, context and modules
 *     twin_scope, twin_enter, twin_leave      make the device current, and put back what was */
#ifndef GHAL_TWIN_OBJECTS_H
#define GHAL_TWIN_OBJECTS_H

#include <gpuhal/backend.h>

typedef EITHER(cuda_driver, hip_driver) twin_driver;
typedef EITHER(CUdevice, int) twin_device_handle;
typedef EITHER(CUdeviceptr, hipDeviceptr_t) twin_address;
typedef EITHER(CUstream, hipStream_t) twin_stream;
typedef EITHER(CUevent, hipEvent_t) twin_event_handle;
typedef EITHER(CUresult, hipError_t) twin_result;

typedef struct twin_buffer {
    twin_device *device;
    twin_address address;
    bool owned;
} twin_buffer;

typedef struct twin_module {
    EITHER(CUmodule, hipModule_t) handle;
    void *image; /* if not NULL, host memory that lasts as long as the module */
} twin_module;

typedef struct twin_kernel {
    twin_device *device;
    void *own_module; /* a twin_module, or NULL when it is in a shared one */
    EITHER(CUfunction, hipFunction_t) function;
    uint32_t local_size[3];
    uint32_t declared_shared_size; /* set for HIP alone */
    bool overlaps;                 /* set for CUDA alone */
} twin_kernel;

typedef struct twin_queue {
    twin_device *device;
    twin_stream stream;
    bool owned;
} twin_queue;

typedef struct twin_event {
    twin_device *device;
    twin_event_handle handle;
    bool owned;
} twin_event;

typedef struct twin_list {
    twin_device *device;
    EITHER(CUgraphExec, hipGraphExec_t) graph;
} twin_list;

/* A call whose result is left as the vendor gave it. */
#define TWIN_RAW(device, cuda, hip, ...) (device)->driver->EITHER(cuda, hip)(__VA_ARGS__)
#define TWIN_SUCCESS EITHER(CUDA_SUCCESS, hipSuccess)
#define TWIN_CHECK(device, result, cuda, hip) \
    EITHER(cuda_check, hip_check)((device)->driver, result, EITHER(#cuda, #hip))

/* Runs a call for its effect alone, as clean-up does: the message stays as it is. */
#define TWIN_CLEAN_UP(device, cuda, hip, ...)       \
    do {                                            \
        twin_scope scope_here = twin_enter(device); \
        TWIN_RAW(device, cuda, hip, __VA_ARGS__);   \
        twin_leave(device, scope_here, GPUHAL_OK);  \
    } while (0)

static inline twin_address twin_address_of(const gpuhal_range *range) {
    uint64_t address = (uintptr_t)((const twin_buffer *)range->buffer)->address + range->offset;
    return (twin_address)address;
}

/* A dispatch's arguments as the driver takes them. */
typedef struct twin_arguments {
    twin_address addresses[GPUHAL_MAX_BINDINGS];
    uint64_t scalars[GPUHAL_MAX_SCALAR_SIZE / sizeof(uint64_t)];
    void *pointers[GPUHAL_MAX_BINDINGS + 1];
} twin_arguments;

void **TWIN(arguments)(twin_arguments *arguments, const gpuhal_command *command);

/* Compiles source for `target`, such as sm_90. The caller frees *image with gpuhal_host_free. */
gpuhal_status TWIN(compile)(const twin_device *device, const gpuhal_kernel_desc *desc,
                            const char *target, void **image, size_t *size);

gpuhal_status TWIN(describe)(const twin_driver *driver, uint32_t index, gpuhal_device_info *info);

extern const ghal_module_maker TWIN(module_maker);

gpuhal_status TWIN(create_buffer)(void *device, const gpuhal_buffer_desc *desc, void **buffer,
                                  void **mapped);
gpuhal_status TWIN(create_pinned)(void *device, uint64_t size, void **pinned, void **memory);
void TWIN(destroy_pinned)(void *device, void *pinned);
gpuhal_status TWIN(create_kernel)(void *device, const gpuhal_kernel_desc *desc, void **kernel);
gpuhal_status TWIN(create_queue)(void *device, const gpuhal_queue_desc *desc, void **queue);
gpuhal_status TWIN(create_event)(void *device, const gpuhal_event_desc *desc, void **event);
gpuhal_status TWIN(bake_list)(void *device, const gpuhal_command *const *commands, uint32_t count,
                              void **list);
void TWIN(destroy_list)(void *list);
uint64_t TWIN(list_native)(void *list);

extern const gpuhal_buffer_vtable TWIN(buffer_vtable);
extern const gpuhal_kernel_vtable TWIN(kernel_vtable);
extern const gpuhal_queue_vtable TWIN(queue_vtable);
extern const gpuhal_event_vtable TWIN(event_vtable);

#endif
