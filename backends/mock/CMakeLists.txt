target_sources(gpuhal_objects PRIVATE
  calls.c
  event.c
  execute.c
  figures.c
  kernel.c
  list.c
  memory.c
  mock.c
  queue.c
)
gpuhal_report(mock "on")
