file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(gpuhal_objects PRIVATE ${sources})
