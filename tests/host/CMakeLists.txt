# What the library does to the process that it is in, on each backend that this machine can run.
add_library(host_child STATIC child.c)
target_link_libraries(host_child PUBLIC test_support)

foreach(name costs float_mode fork signals)
  gpuhal_test(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE host_child)
  if(TEST_WGPU_SEARCH)
    set_tests_properties(test_${name} PROPERTIES ENVIRONMENT "${TEST_WGPU_SEARCH}")
  endif()
endforeach()

set(GPUHAL_HIP_TARGETS "") # to build less: hiprtc compiles it
gpuhal_add_kernels(test_fork ../conformance/portable/number.h)

# Drivers are built without sanitizers.
add_library(rude_driver MODULE rude_driver.c)
target_compile_options(rude_driver PRIVATE -fno-sanitize=all)
gpuhal_test(test_driver_guard test_driver_guard.c)
add_dependencies(test_driver_guard rude_driver)
target_compile_definitions(test_driver_guard PRIVATE RUDE_DRIVER="$<TARGET_FILE:rude_driver>")

if(TARGET level_zero_fake)
  add_test(NAME level_zero_costs COMMAND test_costs *level_zero*)
  set_tests_properties(level_zero_costs PROPERTIES
    ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:level_zero_fake>)
endif()
