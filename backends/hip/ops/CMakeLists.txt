target_sources(gpuhal_objects PRIVATE dialect.c)
gpuhal_op_kernels(gpuhal_objects hip DIALECTS HIP)

gpuhal_find_hip_targets(built)
list(JOIN built " " state)
if(NOT built)
  set(state "none (they need clang and lld 19, or ROCm's); hiprtc compiles the ops at run time")
endif()
gpuhal_report("HIP code objects" "${state}")
