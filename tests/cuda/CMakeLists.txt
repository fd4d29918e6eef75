# Checks of the CUDA kernels that need no GPU.
find_package(CUDAToolkit REQUIRED)

gpuhal_test(test_cuda_routes routes.c)
gpuhal_test(test_cuda_attention_routes attention_routes.c)

add_test(NAME cuda_architectures COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
         -P ${CMAKE_CURRENT_SOURCE_DIR}/check_architectures.cmake)
add_test(NAME cuda_old_ptx COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DEXTRA=80-ptx
         -P ${CMAKE_CURRENT_SOURCE_DIR}/check_architectures.cmake)
set_tests_properties(cuda_old_ptx PROPERTIES PASS_REGULAR_EXPRESSION "has 80-ptx, but")

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/fake)
  function(cuda_fake target name version)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
      LIBRARY_OUTPUT_DIRECTORY ${folder} C_VISIBILITY_PRESET default)
  endfunction()

  cuda_fake(cuda_fake cuda 1 fake.c fake_external.c fake_idle.c)
  target_include_directories(cuda_fake PRIVATE
    .. ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(cuda_fake SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  add_custom_command(TARGET cuda_fake POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${folder}/libnvidia-ml.so.1)
  gpuhal_test(test_cuda_machines machines.c)
  target_link_libraries(test_cuda_machines PRIVATE cuda_fake)
  set_tests_properties(test_cuda_machines PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${folder})
  gpuhal_test(test_cuda_external external.c)
  target_link_libraries(test_cuda_external PRIVATE cuda_fake)
  set_tests_properties(test_cuda_external PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${folder})
  foreach(release 12 13)
    cuda_fake(nvrtc_fake_${release} nvrtc ${release} fake_nvrtc.c)
    target_compile_definitions(nvrtc_fake_${release} PRIVATE RELEASE="${release}")
    add_dependencies(test_cuda_machines nvrtc_fake_${release})
  endforeach()
endif()

if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  add_test(NAME cuda_ring_on_sm_120
           COMMAND ${CMAKE_COMMAND} -DNVCC=${CUDAToolkit_NVCC_EXECUTABLE} -DROOT=${PROJECT_SOURCE_DIR}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_ring.cmake)
endif()
