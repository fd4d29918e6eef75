target_sources(gpuhal_objects PRIVATE
  binaries.c
  code.c
  driver.c
  host/buffer.c
  host/commands.c
  host/execute.c
  host/kernel.c
  host/scratch.c
  modules.c
  plain_list.c
  signature.c
  spirv.c
  workgroup.c
)
