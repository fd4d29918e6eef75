# The code is compiled in, since the library has it only with the CUDA backend.
add_library(nvml_fake SHARED fake.c)
set_target_properties(nvml_fake PROPERTIES C_VISIBILITY_PRESET default)
gpuhal_test(test_nvml test_nvml.c ${PROJECT_SOURCE_DIR}/backends/cuda/nvml.c)
add_dependencies(test_nvml nvml_fake)
target_compile_definitions(test_nvml PRIVATE FAKE="$<TARGET_FILE:nvml_fake>")
