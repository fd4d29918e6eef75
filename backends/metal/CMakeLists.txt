# Adds the backend's C half and its kernels to a target, which then needs a shim.
function(gpuhal_metal_sources target)
  set(sources buffer.c describe.c device.c encoding.c event.c kernel.c queue.c source.c timeline.c
      transfer.c ops/dialect.c ops/matvec.c)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  target_sources(${target} PRIVATE ${sources})
  target_compile_definitions(${target} PRIVATE GHAL_WITH_METAL)
  gpuhal_op_kernels(${target} metal DIALECTS METAL)
  gpuhal_matvec_kernels(${target} metal METAL)
endfunction()

set(missing "")
if(NOT APPLE)
  set(missing "Metal needs macOS")
endif()
gpuhal_feature(METAL "${missing}")
if(NOT GPUHAL_WITH_METAL)
  return()
endif()

gpuhal_metal_sources(gpuhal_objects)
# The C compiler takes it, so that a parent project need not enable Objective-C.
target_sources(gpuhal_objects PRIVATE shim.m)
set_source_files_properties(shim.m TARGET_DIRECTORY gpuhal_objects PROPERTIES
  COMPILE_OPTIONS "-xobjective-c;-fobjc-arc")
# Without CoreGraphics, Metal shows a command-line program no device.
gpuhal_link(objc "-framework Foundation" "-framework Metal" "-framework CoreGraphics")
