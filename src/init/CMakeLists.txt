target_sources(gpuhal_objects PRIVATE backends.c context.c self_test.c)
