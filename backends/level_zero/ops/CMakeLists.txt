file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(gpuhal_objects PRIVATE ${sources})
gpuhal_op_kernels(gpuhal_objects level_zero DIALECTS LEVEL_ZERO)
gpuhal_matvec_kernels(gpuhal_objects level_zero LEVEL_ZERO)
