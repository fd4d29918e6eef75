find_package(CUDAToolkit 12.0 QUIET)
set(missing "")
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(missing "the CUDA Toolkit, 12.0 or later, was not found")
endif()
gpuhal_feature(CUDA "${missing}")
if(NOT GPUHAL_WITH_CUDA)
  return()
endif()

target_compile_definitions(gpuhal_objects PRIVATE GHAL_WITH_CUDA)
target_include_directories(gpuhal_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_sources(gpuhal_objects PRIVATE
  describe.c
  device.c
  driver.c
  graph.c
  kernel.c
  nvml.c
  nvrtc.c
  objects.c
  queue.c
)
