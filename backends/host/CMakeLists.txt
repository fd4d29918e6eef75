target_sources(gpuhal_objects PRIVATE buffer.c commands.c execute.c kernel.c scratch.c)
