find_path(GPUHAL_HIP_INCLUDE_DIR hip/hiprtc.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
set(missing "")
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(missing "the HIP backend is for Linux")
elseif(NOT GPUHAL_HIP_INCLUDE_DIR)
  set(missing "HIP's headers (libamdhip64-dev, or ROCm 5 to 7) were not found")
endif()

gpuhal_backend(HIP "${missing}"
  HEADERS ${GPUHAL_HIP_INCLUDE_DIR}
  DEFINITIONS __HIP_PLATFORM_AMD__
  SOURCES
    code_object.c
    describe.c
    device.c
    driver.c
    graph.c
    hiprtc.c
    kernel.c
    objects.c
    queue.c
)
