#include "backends/builtin.h"

#include <gpuhal/backend.h>

#include "backends/cpu/cpu.h"
#include "backends/cuda/register.h"
#include "backends/hip/register.h"
#include "backends/level_zero/register.h"
#include "backends/metal/register.h"
#include "backends/opencl/register.h"
#include "backends/vulkan/register.h"
#include "backends/webgpu/register.h"
#include "ops/known_answer.h"
#include "platform/error.h"

#define REGISTER_ABSENT(backend, rank, ...)                                              \
    gpuhal_backend_register(context, GPUHAL_DESC(gpuhal_backend_desc, .name = (backend), \
                                                 .priority = (rank), .absence = __VA_ARGS__))

gpuhal_status (*const ghal_builtin_trial)(gpuhal_device *device) = ghal_check_known_answers;

gpuhal_status ghal_register_builtin_backends(gpuhal_context *context) {
#ifdef GHAL_WITH_METAL
    GHAL_TRY(ghal_metal_register(context));
#else
    GHAL_TRY(REGISTER_ABSENT("metal", GPUHAL_PRIORITY_METAL,
                             "this library was built without Metal, which needs macOS",
                             .flags = GPUHAL_BACKEND_UNPROVEN));
#endif
#ifdef GHAL_WITH_CUDA
    GHAL_TRY(ghal_cuda_register(context));
#else
    GHAL_TRY(REGISTER_ABSENT("cuda", GPUHAL_PRIORITY_CUDA, "this library was built without CUDA"));
#endif
#ifdef GHAL_WITH_HIP
    GHAL_TRY(ghal_hip_register(context));
#else
    GHAL_TRY(REGISTER_ABSENT("rocm", GPUHAL_PRIORITY_HIP, "this library was built without HIP",
                             .alias = "hip", .flags = GPUHAL_BACKEND_UNPROVEN));
#endif
#ifdef GHAL_WITH_VULKAN
    GHAL_TRY(ghal_vulkan_register(context));
#else
    GHAL_TRY(
        REGISTER_ABSENT("vulkan", GPUHAL_PRIORITY_VULKAN, "this library was built without Vulkan"));
#endif
#ifdef GHAL_WITH_LEVEL_ZERO
    GHAL_TRY(ghal_level_zero_register(context));
#else
    GHAL_TRY(REGISTER_ABSENT("level_zero", GPUHAL_PRIORITY_LEVEL_ZERO,
                             "this library was built without Level Zero",
                             .flags = GPUHAL_BACKEND_UNPROVEN));
#endif
#ifdef GHAL_WITH_OPENCL
    GHAL_TRY(ghal_opencl_register(context));
#else
    GHAL_TRY(
        REGISTER_ABSENT("opencl", GPUHAL_PRIORITY_OPENCL, "this library was built without OpenCL"));
#endif
#ifdef GHAL_WITH_WEBGPU
    GHAL_TRY(ghal_webgpu_register(context));
#else
    GHAL_TRY(
        REGISTER_ABSENT("webgpu", GPUHAL_PRIORITY_WEBGPU, "this library was built without WebGPU"));
#endif
    return ghal_cpu_register(context);
}
