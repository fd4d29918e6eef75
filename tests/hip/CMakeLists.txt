add_library(hip_headers INTERFACE)
target_compile_definitions(hip_headers INTERFACE __HIP_PLATFORM_AMD__
  SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(hip_headers SYSTEM INTERFACE ${GPUHAL_HIP_INCLUDE_DIR})
target_include_directories(hip_headers INTERFACE ..)

gpuhal_test(test_rocm test_rocm.c)
target_link_libraries(test_rocm PRIVATE hip_headers)
gpuhal_find_hip_targets(built_targets)
list(JOIN built_targets " " names)
target_compile_definitions(test_rocm PRIVATE BUILT_TARGETS="${names}")

# The emulator has no dot products, so that each GPU gets its own, and spills nothing, is read here.
get_property(hip_flags GLOBAL PROPERTY gpuhal_hip_flags)
foreach(target IN LISTS built_targets)
  if(NOT target MATCHES "^gfx(90a|942|1030|1100|1201)$")
    continue()
  endif()
  add_test(NAME hip_matvec_compiles_for_${target}
           COMMAND ${GPUHAL_HIP_CLANG} ${hip_flags} --offload-arch=${target} -S -o - -I. -Iinclude
                   ${PROJECT_BINARY_DIR}/backends/hip/ops/ghal_hip_matvec_kernels.dir/hip.hip
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(hip_matvec_compiles_for_${target} PROPERTIES
    PASS_REGULAR_EXPRESSION "v_dot4c?_i32_i" FAIL_REGULAR_EXPRESSION "error:|ScratchSize: [1-9]")
endforeach()

# Builds tests/hip/<folder>/lib<name>.so.7, which the backend opens if the loader looks there first.
function(hip_fake folder name)
  add_library(${name}_${folder} SHARED ${ARGN})
  set_target_properties(${name}_${folder} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.7
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  target_link_libraries(${name}_${folder} PRIVATE hip_headers Threads::Threads)
endfunction()

function(hip_test name folder)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/${folder}:$ENV{LD_LIBRARY_PATH}")
endfunction()

if("gfx90a" IN_LIST built_targets)
  hip_fake(emulated amdhip64
    emulated/external.c emulated/graph.c emulated/module.c emulated/runtime.c emulated/workgroup.c)
  target_compile_definitions(amdhip64_emulated PRIVATE CLANG="${GPUHAL_HIP_CLANG}"
    COMPILE_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/emulated/compile.sh"
    OPS_FOLDER="${PROJECT_BINARY_DIR}/backends/hip/ops")
  target_link_libraries(amdhip64_emulated PRIVATE ${CMAKE_DL_LIBS})
  add_custom_command(TARGET amdhip64_emulated POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libamdhip64.so.7 emulated/libhiprtc.so.7)

  # Unless the real runtime has the emulator's name.
  file(STRINGS ${GPUHAL_HIP_INCLUDE_DIR}/hip/hip_version.h older REGEX "HIP_VERSION_MAJOR [56]$")
  if(older)
    set_tests_properties(test_rocm PROPERTIES
      ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/emulated:$ENV{LD_LIBRARY_PATH}")
  endif()

  gpuhal_test(test_hip_emulated test_emulated.c)
  target_link_libraries(test_hip_emulated PRIVATE hip_headers amdhip64_emulated)
  # The whole suite takes minutes here, so the ops are left to the quick suites and to selftest.
  set(quick /buffer/ /command_list/ /device/ /kernel/ /lifetime/ /loader/ /peer /queue/
      /transfer/ /weight/ /op_aliases/ /op_convert/ /op_errors/ /op_small/ /portable/
      /small_cases_)
  hip_test(conformance_hip_emulated emulated conformance --device rocm:0 ${quick})
  if(GPUHAL_PROGRAMS)
    hip_test(selftest_hip_wave64 emulated gpuhal_tool selftest --device rocm:0)
    hip_test(selftest_hip_wave32 emulated gpuhal_tool selftest --device hip:1)
    hip_test(selftest_hip_wrong_answer emulated
             ${CMAKE_COMMAND} -E env EMULATED_HIP_SKIPS_KERNELS=1 GPUHAL_CACHE_DIR=
             $<TARGET_FILE:gpuhal_tool> selftest --device hip:0)
    set_tests_properties(selftest_hip_wrong_answer PROPERTIES PASS_REGULAR_EXPRESSION
      "architecture +gfx90a.*open +failed[^\n]*known-answer.*0 passed, 1 failed")
  endif()
else()
  gpuhal_report("HIP emulation tests" "off (they need the gfx90a code object)")
endif()

find_package(CUDAToolkit 12.0 QUIET)
if(TARGET CUDA::cuda_driver AND TARGET CUDA::nvrtc)
  hip_fake(on_cuda amdhip64 on_cuda/runtime.c)
  hip_fake(on_cuda hiprtc on_cuda/compiler.c)
  target_link_libraries(amdhip64_on_cuda PRIVATE CUDA::cuda_driver)
  target_link_libraries(hiprtc_on_cuda PRIVATE CUDA::nvrtc)
  # With no NVIDIA GPU there is no rocm device, and nothing to run.
  hip_test(conformance_hip_on_cuda on_cuda conformance --device rocm:0)
  set_tests_properties(conformance_hip_on_cuda PROPERTIES SKIP_REGULAR_EXPRESSION
    "rocm is unavailable: (no device|no HIP runtime|hipGetDeviceCount)")
endif()
