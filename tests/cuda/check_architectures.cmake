# A Jetson runs only cubins built for it, or PTX for its own or an earlier card.
cmake_minimum_required(VERSION 3.21)
include(${ROOT}/cmake/kernels/Compilers.cmake)

gpuhal_cuda_architectures(orin aarch64 12.6)
gpuhal_cuda_architectures(thor aarch64 13.0)
gpuhal_cuda_architectures(desktop x86_64 13.0)
if(NOT 87 IN_LIST orin OR 110 IN_LIST orin OR NOT 110 IN_LIST thor OR 87 IN_LIST desktop)
  message(FATAL_ERROR "Orin gets ${orin}, Thor ${thor}, and a desktop ${desktop}")
endif()

gpuhal_check_cuda_architectures(${desktop} 120-ptx ${EXTRA})
