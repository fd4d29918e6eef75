/* The limits that both vendors state alike. */
#define CUDA_HIP_ATTRIBUTE(cuda, hip) \
    EITHER(CUDA_ATTRIBUTE(driver, handle, cuda), HIP_ATTRIBUTE(driver, handle, hip))

/* The caller has set info->memory_total. */
static void describe_common_limits(const cuda_hip_driver *driver, cuda_hip_device_handle handle,
                                   gpuhal_device_info *info) {
    info->compute_major = CUDA_HIP_ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, ComputeCapabilityMajor);
    info->compute_minor = CUDA_HIP_ATTRIBUTE(COMPUTE_CAPABILITY_MINOR, ComputeCapabilityMinor);
    info->compute_units = CUDA_HIP_ATTRIBUTE(MULTIPROCESSOR_COUNT, MultiprocessorCount);
    info->subgroup_size = CUDA_HIP_ATTRIBUTE(WARP_SIZE, WarpSize);
    info->max_workgroup_threads = CUDA_HIP_ATTRIBUTE(MAX_THREADS_PER_BLOCK, MaxThreadsPerBlock);
    info->max_workgroup_size[0] = CUDA_HIP_ATTRIBUTE(MAX_BLOCK_DIM_X, MaxBlockDimX);
    info->max_workgroup_size[1] = CUDA_HIP_ATTRIBUTE(MAX_BLOCK_DIM_Y, MaxBlockDimY);
    info->max_workgroup_size[2] = CUDA_HIP_ATTRIBUTE(MAX_BLOCK_DIM_Z, MaxBlockDimZ);
    info->max_workgroup_count[0] = CUDA_HIP_ATTRIBUTE(MAX_GRID_DIM_X, MaxGridDimX);
    info->max_workgroup_count[1] = CUDA_HIP_ATTRIBUTE(MAX_GRID_DIM_Y, MaxGridDimY);
    info->max_workgroup_count[2] = CUDA_HIP_ATTRIBUTE(MAX_GRID_DIM_Z, MaxGridDimZ);
    info->max_shared_size =
        CUDA_HIP_ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MaxSharedMemoryPerBlock);
    info->max_allocation_size = info->memory_total;
    info->max_buffer_size = info->memory_total;
    info->max_binding_size = info->memory_total;
    if (CUDA_HIP_ATTRIBUTE(INTEGRATED, Integrated)) {
        info->kind = GPUHAL_DEVICE_INTEGRATED;
        info->features |= GPUHAL_FEATURE_UNIFIED_MEMORY;
    }
}
