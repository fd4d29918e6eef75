find_package(CUDAToolkit 12.0 QUIET)
set(missing "")
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(missing "the CUDA Toolkit, 12.0 or later, was not found")
endif()

gpuhal_backend(CUDA "${missing}"
  HEADERS ${CUDAToolkit_INCLUDE_DIRS}
  SOURCES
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
