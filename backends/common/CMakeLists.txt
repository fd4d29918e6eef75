target_sources(gpuhal_objects PRIVATE code.c driver.c identity.c modules.c spirv.c)
