target_sources(gpuhal_objects PRIVATE attention.c dialect.c matvec.c workgroups.c)
gpuhal_portable_spirv()
foreach(kernel attention matvec)
  gpuhal_spirv_module(tuned_${kernel} ${PROJECT_SOURCE_DIR}/backends/vulkan/ops/${kernel}.comp
                      --target-env=vulkan1.2 -DDECODES=0 -O)
endforeach()
