file(GLOB conformance_sources CONFIGURE_DEPENDS *.c)
gpuhal_test(conformance ${conformance_sources})
gpuhal_embed(conformance_opencl_source ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl conformance)
gpuhal_embed(conformance_metal_source ${CMAKE_CURRENT_SOURCE_DIR}/kernels.metal conformance)

# Metal is for its fake too. The emulated HIP runs source, and no code object but the library's.
set(dialects HOST METAL)
foreach(dialect CUDA HIP VULKAN WEBGPU OPENCL LEVEL_ZERO)
  if(GPUHAL_WITH_${dialect})
    list(APPEND dialects ${dialect})
  endif()
endforeach()
set(GPUHAL_HIP_TARGETS "")
file(GLOB conformance_kernels CONFIGURE_DEPENDS portable/*.h)
set(conformance_kernels ${conformance_kernels} PARENT_SCOPE)
gpuhal_add_kernels(conformance ${conformance_kernels} DIALECTS ${dialects})

if(GPUHAL_WITH_VULKAN)
  foreach(kernel advance append linger locate mix)
    gpuhal_program_spirv(conformance glsl/${kernel}.comp)
  endforeach()
  set_property(TEST conformance APPEND PROPERTY ENVIRONMENT GPUHAL_TEST_NO_SOFTWARE=vulkan)
endif()

# Both sets of kernels meet one reference.
add_test(NAME conformance_portable COMMAND conformance cpu:0/op_ cuda:0/op_
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(conformance_portable PROPERTIES ENVIRONMENT GPUHAL_KERNELS=portable)

# Compares the ops on one instruction set with the portable kernels, if the processor has the flags.
function(gpuhal_test_isa isa)
  set(name conformance_${isa}_cpu)
  foreach(flag IN LISTS ARGN)
    if(NOT "${cpu_flags} " MATCHES " ${flag} ")
      add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: /proc/cpuinfo lacks ${flag}")
      set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
      return()
    endif()
  endforeach()
  add_test(NAME ${name} COMMAND conformance --device cpu --against-portable /op_
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "GPUHAL_CPU_ISA=${isa};GPUHAL_TEST_EXPECTED_ISA=${isa}")
endfunction()

gpuhal_test_isa(baseline)
if(EXISTS /proc/cpuinfo AND NOT CMAKE_CROSSCOMPILING)
  file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
endif()
if(cpu_flags)
  gpuhal_test_isa(avx2 avx2 fma f16c)
  gpuhal_test_isa(avx512 avx512f avx512dq avx512bw avx512vl avx512_vnni)
else() # whichever set the library finds best
  add_test(NAME conformance_best_cpu COMMAND conformance --device cpu --against-portable /op_
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
endif()

if(GPUHAL_WITH_CUDA)
  add_subdirectory(cuda_runtime)
endif()
