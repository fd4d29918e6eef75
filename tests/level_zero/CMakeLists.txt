gpuhal_embed_opencl_spirv(conformance_opencl_spirv ${PROJECT_SOURCE_DIR}/tests/conformance/kernels.cl
                          conformance)
target_compile_definitions(conformance PRIVATE WITH_LEVEL_ZERO)

# The modules are valid, and Intel's compiler takes them for each of these GPUs.
set(GPUHAL_OCLOC_DEVICES dg2 CACHE STRING "The GPUs that the tests have ocloc compile for")
find_program(GPUHAL_SPIRV_VAL spirv-val)
find_program(GPUHAL_OCLOC ocloc)
function(check_module name tool)
  if(tool)
    add_test(NAME level_zero_${name} COMMAND ${tool} ${ARGN})
  else()
    add_test(NAME level_zero_${name}
             COMMAND ${CMAKE_COMMAND} -E echo "skipped: level_zero_${name} lacks its tool")
  endif()
  set_tests_properties(level_zero_${name} PROPERTIES
    SKIP_REGULAR_EXPRESSION "^skipped: ")
endfunction()
set(portable ghal_level_zero_kernels.dir/opencl.spv)
set(matvec ghal_level_zero_matvec_kernels.dir/opencl.spv)
foreach(name portable matvec)
  set(module ${PROJECT_BINARY_DIR}/backends/level_zero/ops/${${name}})
  check_module(${name}_is_valid ${GPUHAL_SPIRV_VAL} --target-env opencl2.2 ${module})
  foreach(device IN LISTS GPUHAL_OCLOC_DEVICES)
    check_module(${name}_for_${device} ${GPUHAL_OCLOC}
                 compile -spirv_input -file ${module} -device ${device} -out_dir ${device})
  endforeach()
endforeach()

find_library(GPUHAL_OPENCL_LOADER NAMES OpenCL libOpenCL.so.1)
if(NOT GPUHAL_OPENCL_HEADERS OR NOT GPUHAL_OPENCL_LOADER OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  gpuhal_report("fake Level Zero" "off (it needs Linux, and OpenCL's headers and loader)")
  return()
endif()

add_library(level_zero_fake SHARED fake_commands.c fake_devices.c fake_modules.c fake_sysman.c)
set_target_properties(level_zero_fake PROPERTIES OUTPUT_NAME ze_loader SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fake)
target_include_directories(level_zero_fake PRIVATE
  .. ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(level_zero_fake SYSTEM PUBLIC
  ${GPUHAL_OPENCL_HEADERS} ${GPUHAL_LEVEL_ZERO_HEADERS})
target_link_libraries(level_zero_fake PRIVATE ${GPUHAL_OPENCL_LOADER} Threads::Threads)
gpuhal_op_kernels(level_zero_fake fake DIALECTS OPENCL)
gpuhal_add_kernels(level_zero_fake ${conformance_kernels} PREFIX fake_ DIALECTS OPENCL)
gpuhal_matvec_kernels(level_zero_fake fake OPENCL)
gpuhal_embed(fake_suite ${PROJECT_SOURCE_DIR}/tests/conformance/kernels.cl level_zero_fake)

gpuhal_test(test_level_zero test_level_zero.c)
target_link_libraries(test_level_zero PRIVATE level_zero_fake)

# The long sweeps of the same kernels run through the OpenCL backend.
add_test(NAME conformance_level_zero
         COMMAND conformance --device level_zero:1 /buffer/ /command_list/ /device/ /graph /kernel/
                 /lifetime/ /loader/ /op_convert/ /op_layer/ /op_small/ /peer /queue/ /transfer/
                 /portable/ /weight/
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set(on_fake conformance_level_zero)
if(TARGET gpuhal_tool)
  add_test(NAME selftest_level_zero COMMAND gpuhal_tool selftest --device level_zero:0)
  list(APPEND on_fake selftest_level_zero)
endif()
set_tests_properties(${on_fake} PROPERTIES
  SKIP_REGULAR_EXPRESSION "no Level Zero driver has a GPU"
  ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:level_zero_fake>)
