# GLSL compiled to SPIR-V at build time, for the Vulkan and WebGPU backends and for the programs.
find_program(GPUHAL_GLSLC glslc HINTS ENV VULKAN_SDK PATH_SUFFIXES bin)

# gpuhal_compile_glsl(output source [glslc option...])
function(gpuhal_compile_glsl output source)
  get_filename_component(name ${output} NAME)
  add_custom_command(OUTPUT ${output}
    COMMAND ${GPUHAL_GLSLC} ${ARGN} $<$<BOOL:${GPUHAL_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR}
            -I${PROJECT_SOURCE_DIR}/include -MD -MF ${output}.d -o ${output} ${source}
    DEPENDS ${source} DEPFILE ${output}.d
    COMMENT "Compiling ${name}" VERBATIM COMMAND_EXPAND_LISTS)
endfunction()

# gpuhal_spirv_module(name source [glslc option...]) embeds a module as ghal_spirv_<name>.
function(gpuhal_spirv_module name source)
  gpuhal_compile_glsl(${CMAKE_CURRENT_BINARY_DIR}/${name}.spv ${source} ${ARGN})
  gpuhal_embed(ghal_spirv_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
endfunction()

# Embeds each kernel that signatures.h lists, once however often it is called. The driver does the
# optimising, after it has dropped the decoders that VARIANT does not choose.
function(gpuhal_portable_spirv)
  if(TARGET ghal_spirv_matmul)
    return()
  endif()
  set(interface ${PROJECT_SOURCE_DIR}/kernels/ops/signatures.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${interface})
  file(READ ${interface} text)
  string(REGEX MATCHALL "X\\([a-z_]+, [01]\\)" kernels "${text}")
  foreach(kernel IN LISTS kernels)
    string(REGEX MATCH "([a-z_]+), ([01])" kernel ${kernel})
    file(GLOB body RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/ops/*/${CMAKE_MATCH_1}.h)
    set(name ${CMAKE_MATCH_1})
    set(decodes ${CMAKE_MATCH_2})
    file(CONFIGURE OUTPUT ${name}.comp CONTENT [[
#version 450
#include "kernels/dialects/glsl.h"
#include "kernels/dialects/common.h"
#include "kernels/ops/signatures.h"
#include "${body}"
]])
    gpuhal_spirv_module(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.comp -DDECODES=${decodes}
                        $<${decodes}:-DCODEBOOK_IN_BUFFER>)
  endforeach()
endfunction()

# gpuhal_program_spirv(target source [glslc option...]) gives a program "<source's name>.inc", the
# module's words in braces, and defines WITH_SPIRV. Without glslc it does nothing.
function(gpuhal_program_spirv target source)
  if(NOT GPUHAL_GLSLC)
    return()
  endif()
  get_filename_component(name ${source} NAME_WE)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_spirv)
  file(MAKE_DIRECTORY ${folder})
  gpuhal_compile_glsl(${folder}/${name}.inc ${CMAKE_CURRENT_SOURCE_DIR}/${source} -mfmt=c ${ARGN})
  target_sources(${target} PRIVATE ${folder}/${name}.inc)
  target_include_directories(${target} PRIVATE ${folder})
  target_compile_definitions(${target} PRIVATE WITH_SPIRV)
endfunction()
