# Kernel code in the library, its tests and its programs.
#
# gpuhal_embed(symbol file) adds `const ghal_blob symbol` to the library: the file's bytes, aligned
# to 16 and followed by a NUL. A third argument names another target to add it to. Run as a script,
# this file writes that source.
if(CMAKE_SCRIPT_MODE_FILE)
  include(${CMAKE_CURRENT_LIST_DIR}/kernels/Bytes.cmake)
  gpuhal_array_of(${input} bytes definition)
  file(WRITE ${output} "#include \"ops/launch.h\"\n${definition}"
    "const ghal_blob ${symbol} = {bytes, sizeof bytes - 1};\n")
  return()
endif()

function(gpuhal_embed symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -Dsymbol=${symbol} -Dinput=${file} -Doutput=${source}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding ${symbol}" VERBATIM)
  # A rule belongs to its own directory, so the library reaches it through a target.
  add_custom_target(${symbol} DEPENDS ${source})
  set(targets ${ARGN} gpuhal_objects)
  list(GET targets 0 target)
  add_dependencies(${target} ${symbol})
  target_sources(${target} PRIVATE ${source})
endfunction()

# gpuhal_embed_opencl_spirv(symbol source [target]) embeds <symbol>.spv.
function(gpuhal_embed_opencl_spirv symbol source)
  gpuhal_compile_opencl_spirv(${CMAKE_CURRENT_BINARY_DIR}/${symbol}.spv ${source})
  gpuhal_embed(${symbol} ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.spv ${ARGN})
endfunction()

# gpuhal_spirv_module(name source [glslc option...]) embeds a module as ghal_spirv_<name>.
function(gpuhal_spirv_module name source)
  gpuhal_compile_glsl(${CMAKE_CURRENT_BINARY_DIR}/${name}.spv ${source} ${ARGN})
  gpuhal_embed(ghal_spirv_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
endfunction()

# gpuhal_op_kernels(target prefix DIALECTS dialect... [option...]) builds each kernel that
# signatures.h lists as ghal_<prefix>_<kernel>_kernel, once however often it is called.
function(gpuhal_op_kernels target prefix)
  if(TARGET ghal_${prefix}_kernels)
    return()
  endif()
  set(signatures kernels/ops/signatures.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${signatures})
  file(READ ${PROJECT_SOURCE_DIR}/${signatures} text)
  string(REGEX MATCHALL "X\\([a-z0-9_]+, [01]\\)" kernels "${text}")
  list(TRANSFORM kernels REPLACE "X.(.*),.*" "${PROJECT_SOURCE_DIR}/kernels/ops/*/\\1.h")
  file(GLOB bodies ${kernels})
  gpuhal_add_kernels(${target} ${bodies} PREFIX ghal_${prefix}_ SIGNATURES ${signatures} ${ARGN})
endfunction()

# Builds the integer matvec's kernels as ghal_<prefix>_matvec_<kernel>_kernel.
function(gpuhal_matvec_kernels target prefix dialect)
  set(folder ${PROJECT_SOURCE_DIR}/backends/common/ops)
  gpuhal_add_kernels(${target} ${folder}/integer_matvec.h ${folder}/quantise_input.h
    PREFIX ghal_${prefix}_matvec_ SIGNATURES backends/common/ops/signature.h DIALECTS ${dialect})
endfunction()

# gpuhal_program_spirv(target source [glslc option...]) gives a program "<source's name>.inc", the
# module's words in braces, and defines WITH_SPIRV. Without glslc it does nothing.
function(gpuhal_program_spirv target source)
  gpuhal_find_glslc(missing)
  if(missing)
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
