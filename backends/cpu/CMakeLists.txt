target_sources(gpuhal_objects PRIVATE cpu.c event.c queue.c)
gpuhal_report(CPU "on")
add_subdirectory(ops)
