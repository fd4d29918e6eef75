# What the library does to the process that it is in, on each backend that this machine can run.
add_library(host_child STATIC child.c)
target_link_libraries(host_child PUBLIC test_support)

foreach(name float_mode fork signals)
  gpuhal_test(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE host_child)
  if(TEST_WGPU_SEARCH)
    set_tests_properties(test_${name} PROPERTIES ENVIRONMENT "${TEST_WGPU_SEARCH}")
  endif()
endforeach()
