find_package(CUDAToolkit 12.0 QUIET)
# A cubin also runs on later minor versions: 80 covers 86 to 89, and 120 covers 121. The PTX, for
# any other card, is Hopper's, since a kernel launched with overlap must hold the wait for it.
set(default_architectures 75 80 90a)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND default_architectures 100 120)
endif()
set(GPUHAL_CUDA_ARCHITECTURES "${default_architectures};90-ptx" CACHE STRING
    "Compute capabilities to embed kernels for; add -ptx to one for PTX rather than a cubin")

set(nvcc_flags -fatbin -O3 -std=c++17 -Xfatbin=-compress-all
    -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
if(GPUHAL_WERROR)
  list(APPEND nvcc_flags --Werror=all-warnings)
endif()
foreach(architecture IN LISTS GPUHAL_CUDA_ARCHITECTURES)
  if(architecture MATCHES "^([0-9]+)-ptx$")
    list(APPEND nvcc_flags -gencode=arch=compute_${CMAKE_MATCH_1},code=compute_${CMAKE_MATCH_1})
  elseif(architecture MATCHES "^([0-9]+)-on-([0-9]+)$") # to test an older card's code on a newer
    list(APPEND nvcc_flags -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_2})
    target_compile_definitions(gpuhal_objects PRIVATE GHAL_CUDA_POSES_AS=${CMAKE_MATCH_1})
  else()
    list(APPEND nvcc_flags -gencode=arch=compute_${architecture},code=sm_${architecture})
  endif()
endforeach()

# Compiles one module and embeds it as ghal_cuda_<its file name>_code.
function(gpuhal_cuda_module source)
  get_filename_component(name ${source} NAME_WE)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
  add_custom_command(OUTPUT ${fatbin}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${nvcc_flags} -MD -MF ${fatbin}.d -o ${fatbin}
            ${PROJECT_SOURCE_DIR}/${source}
    DEPENDS ${PROJECT_SOURCE_DIR}/${source} DEPFILE ${fatbin}.d
    COMMENT "Compiling ${source}" VERBATIM)
  gpuhal_embed(ghal_cuda_${name}_code ${fatbin})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(gpuhal_objects PRIVATE ${sources})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cu)
foreach(module IN LISTS modules)
  gpuhal_cuda_module(${module})
endforeach()
