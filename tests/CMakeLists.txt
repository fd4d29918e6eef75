if(PKG_CONFIG_FOUND)
  pkg_check_modules(cmocka QUIET IMPORTED_TARGET cmocka)
endif()
if(NOT cmocka_FOUND)
  gpuhal_report(tests "off (cmocka was not found)")
  return()
endif()
gpuhal_report(tests "on")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC gpuhal_static PkgConfig::cmocka Threads::Threads m)
if(WIN32)
  target_sources(test_support PRIVATE support/windows/posix.c)
  target_link_libraries(test_support PUBLIC ntdll)
  target_include_directories(test_support PUBLIC support/windows)
  target_compile_options(test_support PUBLIC -include support/windows/posix.h)
endif()

# What the library and the drivers cache goes to the build folder, under ctest or run by hand.
set(cache ${PROJECT_BINARY_DIR}/tests/cache)
set_source_files_properties(support/check.c PROPERTIES COMPILE_DEFINITIONS TEST_CACHE="${cache}")
file(WRITE ${PROJECT_BINARY_DIR}/CTestCustom.cmake
  "set(ENV{XDG_CACHE_HOME} \"${cache}\")\nunset(ENV{GPUHAL_CACHE_DIR})\n"
  "set(ENV{GPUHAL_LEDGER_DIR} \"${PROJECT_BINARY_DIR}/tests/ledger\")\n")
# PoCL would compile each kernel again for each shape of grid.
file(APPEND ${PROJECT_BINARY_DIR}/CTestCustom.cmake "set(ENV{POCL_WORK_GROUP_SPECIALIZATION} 0)\n")

# The seconds that CTest allows a test that sets no limit of its own.
file(WRITE ${PROJECT_BINARY_DIR}/DartConfiguration.tcl "TimeOut: 900\n")

# Tests run in this folder, where they find data/.
function(gpuhal_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
if(WIN32) # these need fork, a shell or Unix's permissions; windows/ has their counterparts
  list(FILTER unit_tests EXCLUDE REGEX "/test_(disk_cache|gguf_inspect|ledger)[.]c$")
  add_subdirectory(windows)
endif()
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  gpuhal_test(${name} ${source})
endforeach()

if(NOT APPLE)
  target_link_options(test_loader_shared_queue PRIVATE LINKER:--wrap=gpuhal_event_wait)
endif()

if(GPUHAL_PROGRAMS AND NOT WIN32)
  add_subdirectory(cli)
endif()

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.c)
list(FILTER conformance_sources EXCLUDE REGEX "/cuda_runtime[^/]*$")
gpuhal_test(conformance ${conformance_sources})
gpuhal_embed(conformance_opencl_source ${CMAKE_CURRENT_SOURCE_DIR}/conformance/kernels.cl conformance)
gpuhal_embed(conformance_metal_source ${CMAKE_CURRENT_SOURCE_DIR}/conformance/kernels.metal
             conformance)
if(GPUHAL_WITH_VULKAN)
  foreach(kernel advance append linger locate mix)
    gpuhal_program_spirv(conformance conformance/glsl/${kernel}.comp)
  endforeach()
  add_subdirectory(vulkan)
  set_property(TEST conformance APPEND PROPERTY ENVIRONMENT GPUHAL_TEST_NO_SOFTWARE=vulkan)
endif()

# Both sets of kernels meet one reference.
add_test(NAME conformance_portable COMMAND conformance cpu:0/op_ cuda:0/op_
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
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
  add_test(NAME ${name} COMMAND conformance --device cpu --against-portable /op_matmul /op_attention
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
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
endif()

add_test(NAME cpu_isa_cap COMMAND test_cpu_products)
set_tests_properties(cpu_isa_cap PROPERTIES
  ENVIRONMENT "GPUHAL_CPU_ISA=baseline;GPUHAL_TEST_EXPECTED_ISA=baseline")

# A benchmark fails if what it timed gave a wrong result.
if(TARGET gpuhal_bench)
  set(quickly --repeats 1 --rotate 256K)
  add_test(NAME bench_matvec
           COMMAND gpuhal_bench matvec ${quickly} --type all --rows 300 --columns 512)
  add_test(NAME bench_matmul
           COMMAND gpuhal_bench matmul ${quickly} --rows 64,96 --columns 512 --tokens 3,20 --json)
  add_test(NAME bench_attention
           COMMAND gpuhal_bench attention ${quickly} --context 40 --tokens 1,9 --order head)
  add_test(NAME bench_open COMMAND gpuhal_bench open --tokens 100 --tensors 10)
  add_test(NAME bench_dispatch COMMAND gpuhal_bench dispatch --repeats 1)
endif()

if(GPUHAL_WITH_CUDA)
  add_subdirectory(conformance/cuda_runtime)
endif()

if(GPUHAL_WITH_HIP)
  add_subdirectory(hip)
endif()

if(GPUHAL_WITH_LEVEL_ZERO)
  add_subdirectory(level_zero)
endif()

if(GPUHAL_WITH_OPENCL)
  add_subdirectory(opencl)
endif()

if(GPUHAL_WITH_WEBGPU)
  add_subdirectory(webgpu)
endif()

if(GPUHAL_GPU_BACKENDS AND GPUHAL_METAL AND NOT APPLE AND NOT WIN32 AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(metal)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_subdirectory(faults)
endif()

if(TARGET llama_cpp)
  add_subdirectory(llamacpp)
endif()

if(NOT WIN32)
  add_subdirectory(nvml)
  add_subdirectory(fuzz)
endif()
add_subdirectory(install)

if(TARGET gpuhal_tool AND TARGET test_gguf_inspect)
  add_dependencies(test_gguf_inspect gpuhal_tool)
  target_compile_definitions(test_gguf_inspect PRIVATE GPUHAL_TOOL="$<TARGET_FILE:gpuhal_tool>")
endif()
