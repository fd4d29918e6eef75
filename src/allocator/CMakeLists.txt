target_sources(gpuhal_objects PRIVATE
  allocator.c
  choice.c
  estimate.c
  fit.c
  load.c
  plan.c
  reserve.c
  sites.c
  survey.c
)
