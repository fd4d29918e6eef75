# The conformance suite reaches PoCL as it does any device.
if(UNIX)
  gpuhal_test(test_opencl test_opencl.c)
  target_include_directories(test_opencl SYSTEM PRIVATE ${GPUHAL_OPENCL_HEADERS})
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  gpuhal_test(test_opencl_external external.c)
  target_include_directories(test_opencl_external SYSTEM PRIVATE ${GPUHAL_OPENCL_HEADERS})
endif()

# PoCL has no dot products, so the matvec's other forms are only compiled.
find_program(GPUHAL_OPENCL_CLANG NAMES clang-19 clang-14)
function(matvec_form name expected)
  add_test(NAME opencl_matvec_compiles_for_${name}
           COMMAND ${GPUHAL_OPENCL_CLANG} -S -o - -include opencl-c.h ${ARGN} -I. -Iinclude
                   ${PROJECT_BINARY_DIR}/backends/opencl/ops/ghal_opencl_matvec_kernels.dir/opencl.cl
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(opencl_matvec_compiles_for_${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "error:")
endfunction()
if(GPUHAL_OPENCL_CLANG)
  matvec_form(integer_dot dot_4x8packed_ss_int -emit-llvm -target spir64 -O0 -cl-std=CL3.0
              -DGPUHAL_INTEGER_DOT=1)
  matvec_form(nvidia dp4a -target nvptx64-nvidia-nvcl -march=sm_80 -O1 -cl-std=CL1.2
              -DGPUHAL_NVIDIA=80)
endif()

# Oclgrind exits 0 whatever it finds. These tests launch every kernel, at sizes that it gets through.
find_library(GPUHAL_OCLGRIND oclgrind-rt-icd PATH_SUFFIXES oclgrind)
if(UNIX AND GPUHAL_OCLGRIND)
  add_test(NAME oclgrind_ops
           COMMAND conformance --device opencl:0 /op_small/ /small_cases_ /rope_matches
                   /softmax_takes_masks /norms_hold
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  add_executable(opencl_overrun overrun.c)
  target_link_libraries(opencl_overrun PRIVATE gpuhal::gpuhal)
  add_test(NAME oclgrind_reports_an_overrun COMMAND opencl_overrun)
  set_tests_properties(oclgrind_ops oclgrind_reports_an_overrun PROPERTIES
    ENVIRONMENT "OCL_ICD_VENDORS=${GPUHAL_OCLGRIND};OCLGRIND_DATA_RACES=1")
  set_tests_properties(oclgrind_ops PROPERTIES FAIL_REGULAR_EXPRESSION "Kernel: |OCLGRIND|Oclgrind - ")
  set_tests_properties(oclgrind_reports_an_overrun PROPERTIES
    PASS_REGULAR_EXPRESSION "Invalid write.*Kernel: +overrun")
else()
  gpuhal_report("Oclgrind tests" "off (Oclgrind was not found)")
endif()

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND GPUHAL_PROGRAMS AND GPUHAL_WITH_LLAMA_EXAMPLE)
  add_test(NAME example_opencl
           COMMAND Python3::Interpreter -B -m unittest -v -k custom_kernel -k native_kernel
                   -k test_llama_in_f16
                   -k test_qwen3 -k tuned_kernels test_small test_models
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/examples)
  set_tests_properties(example_opencl PROPERTIES
    SKIP_REGULAR_EXPRESSION "opencl is unavailable"
    ENVIRONMENT "GPUHAL_BIN=$<TARGET_FILE_DIR:gpuhal_tool>;GPUHAL_TEST_DEVICE=opencl:0")
endif()
