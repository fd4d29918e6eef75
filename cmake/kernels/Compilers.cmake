# Finding and running each kernel language's compiler, for portable and tuned kernels alike.
# The global property gpuhal_kernel_includes is the include path of the preludes, and a caller may
# add to it with the variable gpuhal_more_includes.

# Each gpuhal_find_* sets `missing` to the tool that it lacks, or to nothing.
function(gpuhal_find_glslc missing)
  find_program(GPUHAL_GLSLC glslc HINTS ENV VULKAN_SDK PATH_SUFFIXES bin)
  set(${missing} "" PARENT_SCOPE)
  if(NOT GPUHAL_GLSLC)
    set(${missing} "glslc was not found" PARENT_SCOPE)
  endif()
endfunction()

# The Vulkan SDK brings a slangc too, and an old one cannot compile the prelude.
function(gpuhal_find_slangc missing)
  find_program(GPUHAL_SLANGC slangc HINTS ${GPUHAL_SLANG_ROOT} ENV VULKAN_SDK PATH_SUFFIXES bin)
  set(${missing} "" PARENT_SCOPE)
  if(NOT GPUHAL_SLANGC)
    set(${missing} "slangc was not found" PARENT_SCOPE)
  elseif(NOT GPUHAL_SLANGC STREQUAL gpuhal_working_slangc)
    set(probe ${CMAKE_CURRENT_BINARY_DIR}/probe.slang)
    file(WRITE ${probe} [=[
groupshared uint word;
[shader("compute")] [numthreads(1, 1, 1)]
void main() { __requirePrelude("\n"); word = workgroupUniformLoad(word); }
]=])
    execute_process(COMMAND ${GPUHAL_SLANGC} ${probe} -target wgsl -o ${probe}.wgsl
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      set(${missing} "slangc is too old, so set GPUHAL_SLANGC to a newer one" PARENT_SCOPE)
    else()
      set(gpuhal_working_slangc ${GPUHAL_SLANGC} CACHE INTERNAL "")
    endif()
  endif()
endfunction()

function(gpuhal_find_opencl_spirv_tools missing)
  set(names llvm-spirv)
  foreach(version RANGE 14 22)
    list(PREPEND names llvm-spirv-${version})
  endforeach()
  find_program(GPUHAL_LLVM_SPIRV NAMES ${names})
  if(GPUHAL_LLVM_SPIRV AND NOT GPUHAL_SPIRV_CLANG) # it reads only its own version's bitcode
    execute_process(COMMAND ${GPUHAL_LLVM_SPIRV} --version OUTPUT_VARIABLE banner ERROR_QUIET)
    string(REGEX MATCH "version ([0-9]+)" version "${banner}")
    find_program(GPUHAL_SPIRV_CLANG clang-${CMAKE_MATCH_1})
  endif()
  set(${missing} "" PARENT_SCOPE)
  if(NOT GPUHAL_LLVM_SPIRV OR NOT GPUHAL_SPIRV_CLANG)
    set(${missing} "llvm-spirv and clang of one version, 14 or later, were not found" PARENT_SCOPE)
  endif()
endfunction()

# A cubin also runs on later minor versions: 80 covers 86 and 89, and 120 covers 121. A Jetson runs
# only its own. The PTX, for any later card, is Hopper's, since a kernel launched with overlap must
# hold the wait for it.
function(gpuhal_cuda_architectures result processor toolkit)
  set(architectures 75 80 90a)
  if(toolkit VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100 120)
  endif()
  if(processor MATCHES "^(aarch64|arm64)$")
    list(APPEND architectures 87)
    if(toolkit VERSION_GREATER_EQUAL 13.0)
      list(APPEND architectures 110)
    endif()
  endif()
  set(${result} ${architectures} 90-ptx PARENT_SCOPE)
endfunction()

# The host launches what suits the card, so older PTX would give wrong results on a newer one.
function(gpuhal_check_cuda_architectures)
  foreach(architecture IN LISTS ARGN)
    if(architecture MATCHES "^([0-9]+)-ptx$" AND CMAKE_MATCH_1 LESS 90)
      message(FATAL_ERROR "GPUHAL_CUDA_ARCHITECTURES has ${architecture}, but PTX must be for 90 or "
                          "later. Write ${CMAKE_MATCH_1}, and add 90-ptx for newer cards.")
    endif()
  endforeach()
endfunction()

function(gpuhal_find_nvcc missing)
  find_package(CUDAToolkit 12.0 QUIET)
  if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    set(${missing} "nvcc (the CUDA Toolkit, 12.0 or later) was not found" PARENT_SCOPE)
    return()
  endif()
  set(${missing} "" PARENT_SCOPE)
  gpuhal_cuda_architectures(architectures "${CMAKE_SYSTEM_PROCESSOR}" ${CUDAToolkit_VERSION})
  set(GPUHAL_CUDA_ARCHITECTURES "${architectures}" CACHE STRING
      "Compute capabilities to embed kernels for; add -ptx to one of 90 or more for PTX")
  gpuhal_check_cuda_architectures(${GPUHAL_CUDA_ARCHITECTURES})
endfunction()

# Version 4 is the code object that every release from ROCm 5 to 7 loads.
set_property(GLOBAL PROPERTY gpuhal_hip_flags -x hip -std=c++17 -O3 --cuda-device-only
             --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=4)

# Sets `result` to those of GPUHAL_HIP_TARGETS that can be built here.
function(gpuhal_find_hip_targets result)
  set(GPUHAL_HIP_TARGETS gfx90a gfx942 gfx1030 gfx1100 gfx1201 CACHE STRING
      "AMD GPUs to embed code objects for; kernels are compiled at run time for any other")
  find_program(GPUHAL_HIP_CLANG NAMES amdclang++ clang++-21 clang++-20 clang++-19
               HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
  get_property(flags GLOBAL PROPERTY gpuhal_hip_flags)
  set(found "")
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
    if(gpuhal_hip_builds_${target})
      list(APPEND found ${target})
    endif()
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

function(gpuhal_kernel_includes result)
  get_property(folders GLOBAL PROPERTY gpuhal_kernel_includes)
  set(${result} ${folders} ${gpuhal_more_includes} PARENT_SCOPE)
endfunction()

# gpuhal_run_compiler(output source command...), for those that take -I, -MD and -o as cc does.
function(gpuhal_run_compiler output source)
  gpuhal_kernel_includes(includes)
  list(TRANSFORM includes PREPEND -I)
  file(RELATIVE_PATH name ${CMAKE_BINARY_DIR} ${output})
  add_custom_command(OUTPUT ${output}
    COMMAND ${ARGN} ${includes} -MD -MF ${output}.d -MT ${output} -o ${output} ${source}
    DEPENDS ${source} DEPFILE ${output}.d
    COMMENT "Compiling ${name}" VERBATIM COMMAND_EXPAND_LISTS)
endfunction()

function(gpuhal_preprocess output source)
  gpuhal_run_compiler(${output} ${source} ${CMAKE_C_COMPILER} -E -P -undef -x c)
endfunction()

# gpuhal_compile_glsl(output source [glslc option...])
function(gpuhal_compile_glsl output source)
  gpuhal_run_compiler(${output} ${source} ${GPUHAL_GLSLC} ${ARGN}
                      $<$<BOOL:${GPUHAL_WERROR}>:-Werror>)
endfunction()

# Slang to WGSL. C's preprocessor goes first, since the preludes lean on its finer rules.
function(gpuhal_compile_slang output source)
  gpuhal_preprocess(${output}.slang ${source})
  add_custom_command(OUTPUT ${output}
    COMMAND ${GPUHAL_SLANGC} ${output}.slang -target wgsl -line-directive-mode none -o ${output}
            -warnings-disable 30511 # a loop that ends by wrapping
    DEPENDS ${output}.slang VERBATIM)
endfunction()

function(gpuhal_compile_cuda output source)
  set(flags -fatbin -O3 -std=c++17 -Xfatbin=-compress-all)
  foreach(architecture IN LISTS GPUHAL_CUDA_ARCHITECTURES)
    if(architecture MATCHES "^([0-9]+)-ptx$")
      list(APPEND flags -gencode=arch=compute_${CMAKE_MATCH_1},code=compute_${CMAKE_MATCH_1})
    elseif(architecture MATCHES "^([0-9]+)-on-([0-9]+)$") # to test an older card's code on a newer
      list(APPEND flags -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_2})
    else()
      list(APPEND flags -gencode=arch=compute_${architecture},code=sm_${architecture})
    endif()
  endforeach()
  gpuhal_run_compiler(${output} ${source} ${CUDAToolkit_NVCC_EXECUTABLE} ${flags}
                      $<$<BOOL:${GPUHAL_WERROR}>:--Werror=all-warnings>)
endfunction()

function(gpuhal_compile_hip output source target)
  get_property(flags GLOBAL PROPERTY gpuhal_hip_flags)
  gpuhal_run_compiler(${output} ${source} ${GPUHAL_HIP_CLANG} ${flags} --offload-arch=${target}
                      $<$<BOOL:${GPUHAL_WERROR}>:-Werror>)
endfunction()

# OpenCL C to SPIR-V. The driver does the optimising: LLVM's passes make instructions that SPIR-V
# lacks.
function(gpuhal_compile_opencl_spirv output source)
  gpuhal_run_compiler(${output}.bc ${source} ${GPUHAL_SPIRV_CLANG} -c -emit-llvm -target spir64
                      -cl-std=CL1.2 -O1 -Wall -Xclang -disable-llvm-passes -DAS_SPIRV
                      $<$<BOOL:${GPUHAL_WERROR}>:-Werror>)
  add_custom_command(OUTPUT ${output}
    COMMAND ${GPUHAL_LLVM_SPIRV} --spirv-max-version=1.1 -o ${output} ${output}.bc
    DEPENDS ${output}.bc VERBATIM)
endfunction()

# For a compiler that the driver runs: the source, with the files that it includes put in place.
function(gpuhal_join_source output source)
  gpuhal_kernel_includes(includes)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Join.cmake)
  file(RELATIVE_PATH name ${CMAKE_BINARY_DIR} ${output})
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-Dincludes=${includes}" -Dinput=${source} -Doutput=${output}
            -P ${script}
    DEPENDS ${source} ${script} DEPFILE ${output}.d
    COMMENT "Joining ${name}" VERBATIM)
endfunction()
