find_path(GPUHAL_HIP_INCLUDE_DIR hip/hiprtc.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
set(missing "")
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(missing "the HIP backend is for Linux")
elseif(NOT GPUHAL_HIP_INCLUDE_DIR)
  set(missing "HIP's headers (libamdhip64-dev, or ROCm 5 to 7) were not found")
endif()
gpuhal_feature(HIP "${missing}")
if(NOT GPUHAL_WITH_HIP)
  return()
endif()

target_compile_definitions(gpuhal_objects PRIVATE GHAL_WITH_HIP __HIP_PLATFORM_AMD__)
target_include_directories(gpuhal_objects SYSTEM PRIVATE ${GPUHAL_HIP_INCLUDE_DIR})
target_sources(gpuhal_objects PRIVATE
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
