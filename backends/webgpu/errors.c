/* The errors that wgpu-native reports to callbacks, turned into statuses. */
#include "backends/webgpu/objects.h"

#include <stdio.h>
#include <string.h>

void ghal_webgpu_report(webgpu_device *device, gpuhal_status status, WGPUStringView message) {
    ghal_failure *error = &device->error;
    bool worse = status == GPUHAL_ERROR_DEVICE_LOST && error->status != GPUHAL_ERROR_DEVICE_LOST;
    if (error->status != GPUHAL_OK && !worse)
        return;
    error->status = status;
    snprintf(error->message, sizeof error->message, "%.*s", WEBGPU_TEXT(message));
}

static bool ends_with(WGPUStringView message, const char *cause) {
    size_t length = strlen(cause);
    return message.data && message.length >= length &&
           memcmp(message.data + message.length - length, cause, length) == 0;
}

/* wgpu-native calls nearly everything a validation error, so only the last line tells. */
static gpuhal_status status_of(WGPUErrorType type, WGPUStringView message) {
    if (ends_with(message, "  Parent device is lost\n"))
        return GPUHAL_ERROR_DEVICE_LOST;
    return type == WGPUErrorType_OutOfMemory || ends_with(message, "  Not enough memory left.\n")
               ? GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY
               : GPUHAL_ERROR_BACKEND;
}

static void on_error(const WGPUDevice *handle, WGPUErrorType type, WGPUStringView message,
                     void *device, void *unused) {
    (void)handle;
    (void)unused;
    ghal_webgpu_report(device, status_of(type, message), message);
}

static void on_loss(const WGPUDevice *handle, WGPUDeviceLostReason reason, WGPUStringView message,
                    void *device, void *unused) {
    (void)handle;
    (void)reason;
    (void)unused;
    ghal_webgpu_report(device, GPUHAL_ERROR_DEVICE_LOST, message);
}

void ghal_webgpu_listen(webgpu_device *device, WGPUDeviceDescriptor *desc) {
    desc->deviceLostCallbackInfo = (WGPUDeviceLostCallbackInfo){
        .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_loss, .userdata1 = device};
    desc->uncapturedErrorCallbackInfo =
        (WGPUUncapturedErrorCallbackInfo){.callback = on_error, .userdata1 = device};
}

gpuhal_status ghal_webgpu_lose(webgpu_device *device, const char *reason) {
    if (device->error.status != GPUHAL_ERROR_DEVICE_LOST)
        ghal_failure_keep(&device->error, gpuhal_fail(GPUHAL_ERROR_DEVICE_LOST, "%s", reason));
    return ghal_failure_raise(&device->error);
}

gpuhal_status ghal_webgpu_check(webgpu_device *device, gpuhal_status invalid) {
    gpuhal_status status = device->error.status;
    if (status == GPUHAL_OK)
        return status;
    /* wgpu gives a device up when anything but a buffer cannot be allocated. */
    if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY)
        return ghal_webgpu_lose(device, "wgpu ran out of memory for its own use");
    ghal_failure_raise(&device->error);
    if (status == GPUHAL_ERROR_DEVICE_LOST)
        return status;
    device->error.status = GPUHAL_OK;
    return invalid;
}

gpuhal_status ghal_webgpu_enter(webgpu_device *device) {
    pthread_mutex_lock(&device->lock);
    return ghal_webgpu_check(device, GPUHAL_ERROR_BACKEND);
}

gpuhal_status ghal_webgpu_leave(webgpu_device *device, gpuhal_status status) {
    pthread_mutex_unlock(&device->lock);
    return status;
}
