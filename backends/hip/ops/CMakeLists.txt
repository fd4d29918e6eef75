set(GPUHAL_HIP_TARGETS gfx90a gfx942 gfx1030 gfx1100 gfx1201 CACHE STRING
    "AMD GPUs to embed code objects for; the ops are compiled at run time for any other")
find_program(GPUHAL_HIP_CLANG NAMES amdclang++ clang++-21 clang++-20 clang++-19
             HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)

set(source ${PROJECT_SOURCE_DIR}/backends/hip/ops/portable.hip)
# Version 4 is the code object that every release from ROCm 5 to 7 loads.
set(flags -x hip -std=c++17 -O3 --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib
    -mcode-object-version=4 -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
if(GPUHAL_WERROR)
  list(APPEND flags -Werror)
endif()

set(built "")
set(entries "")
foreach(target IN LISTS GPUHAL_HIP_TARGETS)
  # An older clang lacks the newer targets, and a distribution's may come without its linker.
  if(GPUHAL_HIP_CLANG AND NOT gpuhal_hip_builds_${target})
    execute_process(COMMAND ${GPUHAL_HIP_CLANG} ${flags} --offload-arch=${target} /dev/null
                            -o ${CMAKE_CURRENT_BINARY_DIR}/empty.hsaco
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
      set(gpuhal_hip_builds_${target} ON CACHE INTERNAL "")
    endif()
  endif()
  if(NOT gpuhal_hip_builds_${target})
    continue()
  endif()
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}.hsaco)
  add_custom_command(OUTPUT ${object}
    COMMAND ${GPUHAL_HIP_CLANG} ${flags} --offload-arch=${target} -MD -MF ${object}.d -o ${object}
            ${source}
    DEPENDS ${source} DEPFILE ${object}.d
    COMMENT "Compiling the portable kernels for ${target}" VERBATIM)
  gpuhal_embed(ghal_hip_${target} ${object})
  list(APPEND built ${target})
  string(APPEND entries " X(${target})")
endforeach()
set(GPUHAL_HIP_BUILT_TARGETS "${built}" CACHE INTERNAL "")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/backends/hip/ops/targets.h
     CONTENT "#define HIP_TARGETS(X)${entries}\n")

list(JOIN built " " state)
if(NOT built)
  set(state "none (they need clang and lld 19, or ROCm's); hiprtc compiles the ops at run time")
endif()
gpuhal_report("HIP code objects" "${state}")

gpuhal_embed_source(ghal_hip_source ${source})
target_sources(gpuhal_objects PRIVATE dialect.c)
