file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(gpuhal_objects PRIVATE ${sources})
gpuhal_op_kernels(gpuhal_objects opencl DIALECTS OPENCL)
gpuhal_matvec_kernels(gpuhal_objects opencl OPENCL)
