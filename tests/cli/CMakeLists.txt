# The shared code is compiled again, since gpuhal_cli would bring a second copy of the library.
set(tools ${PROJECT_SOURCE_DIR}/tools)
get_target_property(common gpuhal_cli SOURCES)
list(TRANSFORM common PREPEND ${tools}/)
file(GLOB selftest CONFIGURE_DEPENDS ${tools}/selftest/*.c)
add_library(test_tools STATIC ${common} ${selftest})
target_include_directories(test_tools PUBLIC ${tools})
target_link_libraries(test_tools PRIVATE gpuhal_static Threads::Threads m)

foreach(name test_cli_printing test_cli_values test_cli_verify test_selftest)
  gpuhal_test(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE test_tools)
endforeach()

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  gpuhal_report("command-line tests" "off (Python 3.10 was not found)")
  return()
endif()
foreach(suite bench chart layers lists options outputs plan reserve tool)
  add_test(NAME cli_${suite} COMMAND Python3::Interpreter -B -m unittest -v test_${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli_${suite} PROPERTIES ENVIRONMENT
    "GPUHAL_BIN=$<TARGET_FILE_DIR:gpuhal_tool>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/examples")
endforeach()
