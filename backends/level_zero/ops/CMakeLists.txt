target_sources(gpuhal_objects PRIVATE dialect.c)
foreach(name portable matvec)
  gpuhal_embed_opencl_spirv(ghal_level_zero_${name}
                            ${PROJECT_SOURCE_DIR}/backends/common/ops/opencl_c/${name}.cl)
endforeach()
