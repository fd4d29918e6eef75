target_sources(gpuhal_objects PRIVATE code.c identity.c modules.c spirv.c)
