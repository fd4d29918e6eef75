target_sources(gpuhal_objects PRIVATE binaries.c code.c driver.c identity.c modules.c signature.c spirv.c workgroup.c)
