target_sources(gpuhal_objects PRIVATE
  binaries.c
  code.c
  driver.c
  modules.c
  plain_list.c
  signature.c
  spirv.c
  workgroup.c
)
