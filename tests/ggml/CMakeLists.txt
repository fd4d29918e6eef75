# The plug-in in a real host, which has to be a prefix with ggml's libraries and llama.cpp's programs.
find_library(ggml_library ggml PATHS ${gpuhal_GGML_ROOT}/lib NO_DEFAULT_PATH NO_CACHE)
find_library(ggml_base_library ggml-base PATHS ${gpuhal_GGML_ROOT}/lib NO_DEFAULT_PATH NO_CACHE)
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT ggml_library OR NOT EXISTS ${gpuhal_GGML_ROOT}/bin/llama-server OR NOT Python3_FOUND)
  gpuhal_report("plug-in tests" "off (they need an installed llama.cpp, and Python 3.10)")
  return()
endif()

add_library(ggml_log_flusher SHARED flush_log.c)
target_link_libraries(ggml_log_flusher PRIVATE ${CMAKE_DL_LIBS})
add_library(ggml_mock SHARED flush_log.c heap.c mock.c)
target_link_libraries(ggml_mock PUBLIC gpuhal::gpuhal PRIVATE ${CMAKE_DL_LIBS})

# Not with test_support, whose copy of the library is not the one that the plug-in loads.
foreach(suite graphs ops repacking)
  add_executable(test_ggml_${suite} test_${suite}.c layer.c)
  target_include_directories(test_ggml_${suite} SYSTEM PRIVATE ${gpuhal_GGML_ROOT}/include)
  target_compile_definitions(test_ggml_${suite} PRIVATE PLUGIN="$<TARGET_FILE:ggml-gpuhal>"
                             GGML_MINOR=${gpuhal_GGML_MINOR})
  target_link_libraries(test_ggml_${suite} PRIVATE ggml_mock PkgConfig::cmocka Threads::Threads m
                        ${ggml_library} ${ggml_base_library})
  add_dependencies(test_ggml_${suite} ggml-gpuhal)
  add_test(NAME ggml_${suite} COMMAND test_ggml_${suite})
endforeach()

if(GPUHAL_SANITIZE)
  return() # a program that is not instrumented cannot load a plug-in that is
endif()
set(GPUHAL_TEST_MODELS "" CACHE PATH "The folder that scripts/fetch-model filled, for the tests")
set(environment GPUHAL_BIN=$<TARGET_FILE_DIR:gpuhal_tool> GPUHAL_PLUGIN=$<TARGET_FILE:ggml-gpuhal>
    GPUHAL_MOCK=$<TARGET_FILE:ggml_mock> GPUHAL_LLAMA_BIN=${gpuhal_GGML_ROOT}/bin
    GPUHAL_TEST_MODELS=${GPUHAL_TEST_MODELS} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/examples
    GPUHAL_LOG_FLUSHER=$<TARGET_FILE:ggml_log_flusher> CMAKE=${CMAKE_COMMAND} GPUHAL_BUILD=${PROJECT_BINARY_DIR})
set(suites architectures devices products smollm)
if(GPUHAL_INSTALL AND NOT GPUHAL_COVERAGE)
  list(APPEND suites building)
endif()
foreach(suite IN LISTS suites)
  add_test(NAME ggml_${suite} COMMAND Python3::Interpreter -B -m unittest -v test_${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(ggml_${suite} PROPERTIES ENVIRONMENT "${environment}"
                       SKIP_REGULAR_EXPRESSION "\nskipped: ")
endforeach()
