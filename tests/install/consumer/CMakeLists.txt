# A project outside the tree. It fetches libgpuhal from URL if that is set, or else finds it.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(URL)
  macro(describe_settings result)
    get_directory_property(options COMPILE_OPTIONS)
    get_directory_property(definitions COMPILE_DEFINITIONS)
    set(${result} "${options} ${definitions} ${CMAKE_C_FLAGS} ${CMAKE_C_STANDARD}"
        "${CMAKE_BUILD_TYPE} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  endmacro()
  describe_settings(before)
  include(FetchContent)
  FetchContent_Declare(gpuhal GIT_REPOSITORY ${URL} GIT_TAG main)
  FetchContent_MakeAvailable(gpuhal)
  describe_settings(after)
  if(NOT before STREQUAL after)
    message(FATAL_ERROR "the parent's settings went from '${before}' to '${after}'")
  endif()
  if(TARGET test_support OR TARGET gpuhal_tool)
    message(FATAL_ERROR "the tests or the programs are built")
  endif()
else()
  find_package(gpuhal 0.1 REQUIRED)
endif()

add_executable(matvec_shared matvec.c)
target_link_libraries(matvec_shared PRIVATE gpuhal::gpuhal)
add_executable(matvec_static matvec.c)
target_link_libraries(matvec_static PRIVATE gpuhal::gpuhal_static)

# The code that gpuhal_add_kernels writes must stand a strict project's warnings.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)

add_executable(custom_kernel custom_kernel.c)
target_link_libraries(custom_kernel PRIVATE gpuhal::gpuhal)
gpuhal_add_kernels(custom_kernel penalise.h)

add_executable(row_sums row_sums.c)
target_link_libraries(row_sums gpuhal::gpuhal_static) # the older form of the call
gpuhal_add_kernels(row_sums row_sums.h)
