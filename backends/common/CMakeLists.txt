target_sources(gpuhal_objects PRIVATE
  binaries.c
  code.c
  driver.c
  identity.c
  modules.c
  plain_list.c
  signature.c
  spirv.c
  workgroup.c
)
