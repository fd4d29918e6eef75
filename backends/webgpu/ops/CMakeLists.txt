gpuhal_portable_spirv()
file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(gpuhal_objects PRIVATE ${sources})

file(GLOB kernels CONFIGURE_DEPENDS *.wgsl)
list(FILTER kernels EXCLUDE REGEX "/prelude[.]wgsl$")
foreach(source IN LISTS kernels)
  get_filename_component(kernel ${source} NAME_WE)
  set(text ${CMAKE_CURRENT_BINARY_DIR}/${kernel}.wgsl)
  add_custom_command(OUTPUT ${text}
    COMMAND ${CMAKE_C_COMPILER} -E -P -undef -x c -I${PROJECT_SOURCE_DIR}
            -I${PROJECT_SOURCE_DIR}/include -MD -MF ${text}.d -MT ${text} -o ${text} ${source}
    DEPENDS ${source} DEPFILE ${text}.d
    COMMENT "Preprocessing ${kernel}.wgsl" VERBATIM)
  gpuhal_embed(ghal_wgsl_${kernel} ${text})
endforeach()
