gpuhal_test(test_windows_ledger test_ledger.c processes.c)
gpuhal_test(test_windows_platform test_platform.c)

if(TARGET gpuhal_tool)
  gpuhal_test(test_windows_tool test_tool.c processes.c)
  add_dependencies(test_windows_tool gpuhal_tool)
  target_compile_definitions(test_windows_tool PRIVATE GPUHAL_TOOL="$<TARGET_FILE:gpuhal_tool>")
  add_test(NAME selftest COMMAND gpuhal_tool selftest --device cpu)
endif()
