target_sources(gpuhal_objects PRIVATE
  allocator.c
  candidates.c
  choice.c
  estimate.c
  fit.c
  load.c
  plan.c
  query.c
  reserve.c
)
