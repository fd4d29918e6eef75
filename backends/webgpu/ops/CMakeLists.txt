gpuhal_portable_spirv()
target_sources(gpuhal_objects PRIVATE dialect.c)

foreach(kernel matvec quantise_input)
  set(source ${PROJECT_SOURCE_DIR}/backends/webgpu/ops/${kernel}.wgsl)
  set(text ${CMAKE_CURRENT_BINARY_DIR}/${kernel}.wgsl)
  add_custom_command(OUTPUT ${text}
    COMMAND ${CMAKE_C_COMPILER} -E -P -undef -x c -I${PROJECT_SOURCE_DIR}
            -I${PROJECT_SOURCE_DIR}/include -MD -MF ${text}.d -MT ${text} -o ${text} ${source}
    DEPENDS ${source} DEPFILE ${text}.d
    COMMENT "Preprocessing ${kernel}.wgsl" VERBATIM)
  gpuhal_embed(ghal_wgsl_${kernel} ${text})
endforeach()
