# Where there is no Metal, the backend's C half runs over a fake of its shim.
find_package(Python3 3.8 QUIET COMPONENTS Interpreter)
find_program(GPUHAL_HOST_CXX NAMES g++ c++)
find_program(GPUHAL_CLANG NAMES clang-14 clang)

function(skip_metal_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${name}: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

set(clang "")
if(GPUHAL_CLANG)
  set(clang ${GPUHAL_CLANG})
  add_test(NAME metal_shim_compiles
    COMMAND ${clang} -target arm64-apple-macos11 -fobjc-arc -ffreestanding -Wall -Wextra -Werror
            -I sdk -I ${PROJECT_SOURCE_DIR} -I ${PROJECT_SOURCE_DIR}/include
            -c ${PROJECT_SOURCE_DIR}/backends/metal/shim.m -o ${CMAKE_CURRENT_BINARY_DIR}/shim.o
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
else()
  skip_metal_test(metal_shim_compiles "clang, which also checks the kernels, was not found")
endif()

execute_process(COMMAND ${GPUHAL_HOST_CXX} -xc++ -fsyntax-only -march=native msl/metal_stdlib
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} RESULT_VARIABLE unfit OUTPUT_QUIET ERROR_QUIET)
if(unfit OR NOT Python3_FOUND OR NOT (GPUHAL_X86_64 OR CMAKE_C_COMPILER_ID STREQUAL "GNU"))
  skip_metal_test(metal_fake "it needs Python and GCC 12 or later")
  return()
endif()

# Compiled kernels are kept until what compiled them changes.
set(tools compile.py invocation.h msl/metal_stdlib)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tools})
set(version ${clang})
foreach(tool IN LISTS tools)
  file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/${tool} sum)
  string(MD5 version "${version}${sum}")
endforeach()
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${version})
set_source_files_properties(fake_compiler.c PROPERTIES COMPILE_DEFINITIONS
  "FAKE_CACHE=\"${CMAKE_CURRENT_BINARY_DIR}/${version}\";FAKE_CLANG=\"${clang}\";\
FAKE_CXX=\"${GPUHAL_HOST_CXX}\";FAKE_PYTHON=\"${Python3_EXECUTABLE}\";\
FAKE_SCRIPT=\"${CMAKE_CURRENT_SOURCE_DIR}/compile.py\"")
# Sanitizers and shadow stacks cannot follow its fibers.
set_source_files_properties(fake_workgroup.c PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-fcf-protection=none")

# The library's table of backends is compiled again, and replaces the archive's.
add_library(metal_fake OBJECT
  fake_commands.c fake_compiler.c fake_objects.c fake_workgroup.c
  ${PROJECT_SOURCE_DIR}/src/init/backends.c)
gpuhal_metal_sources(metal_fake)
target_link_libraries(metal_fake PUBLIC test_support)

gpuhal_test(test_metal test_metal.c)
gpuhal_test(test_metal_source test_metal_source.c)
if(clang)
  target_compile_definitions(test_metal_source PRIVATE CHECKS_METAL_RULES)
endif()
add_executable(conformance_metal $<TARGET_OBJECTS:conformance>)
foreach(program test_metal test_metal_source conformance_metal)
  target_link_libraries(${program} PRIVATE metal_fake)
endforeach()

# Kernels do the same in either kind of memory, so the discrete device skips the sweeps.
add_test(NAME conformance_metal
  COMMAND conformance_metal metal:0/ metal:1/buffer metal:1/command_list metal:1/device
          metal:1/lifetime metal:1/loader metal:1/peer metal:1/queue metal:1/transfer metal:1/weight
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
