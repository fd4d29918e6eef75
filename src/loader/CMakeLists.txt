target_sources(gpuhal_objects PRIVATE
  cache.c
  chunks.c
  desc.c
  model.c
  pipeline.c
  placement.c
  plan.c
  prepare.c
  ranks.c
  scale.c
  source.c
  stage.c
  targets.c
  tuning.c
  worker.c
)
