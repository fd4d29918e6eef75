# A program that mixes the library with CUDA's own calls. It finds the driver's functions through
# the runtime, so it starts on a machine with no driver, and skips there.
find_package(CUDAToolkit REQUIRED)

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/scale.fatbin)
add_custom_command(OUTPUT ${fatbin} DEPENDS scale.cu VERBATIM
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin -gencode=arch=compute_75,code=compute_75
          -gencode=arch=compute_90,code=sm_90 -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/scale.cu)

gpuhal_test(test_cuda_runtime context.c interop.c main.c scale_kernel.c ${fatbin})
target_compile_definitions(test_cuda_runtime PRIVATE SCALE_FATBIN="${fatbin}")
target_link_libraries(test_cuda_runtime PRIVATE CUDA::cudart_static)
set_tests_properties(test_cuda_runtime PROPERTIES SKIP_RETURN_CODE 77)
