#include "gpu_code.h"

bool gpu_code_choose(const gpuhal_device *device, const gpu_code *code, gpuhal_kernel_desc *desc) {
    switch (gpuhal_device_get_info(device)->dialect) {
    case GPUHAL_DIALECT_NONE: /* the idle backend */
    case GPUHAL_DIALECT_HOST:
        return true;
    case GPUHAL_DIALECT_CUDA:
        desc->language = GPUHAL_LANGUAGE_PTX;
        desc->code = code->ptx;
        break;
    case GPUHAL_DIALECT_HIP:
        desc->language = GPUHAL_LANGUAGE_HIP;
        desc->code = code->hip;
        break;
    case GPUHAL_DIALECT_OPENCL:
        desc->language = GPUHAL_LANGUAGE_OPENCL_C;
        desc->code = code->opencl;
        break;
    case GPUHAL_DIALECT_VULKAN:
        desc->language = GPUHAL_LANGUAGE_SPIRV;
        desc->code = code->spirv;
        desc->code_size = code->spirv_size;
        break;
    default:
        break;
    }
    desc->function = NULL;
    return desc->code != NULL;
}
