# Checks of the CUDA kernels that need no GPU.
find_package(CUDAToolkit REQUIRED)

gpuhal_test(test_cuda_routes routes.c)

if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  add_test(NAME cuda_ring_on_sm_120
           COMMAND ${CMAKE_COMMAND} -DNVCC=${CUDAToolkit_NVCC_EXECUTABLE} -DROOT=${PROJECT_SOURCE_DIR}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_ring.cmake)
endif()
