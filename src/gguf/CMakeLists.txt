target_sources(gpuhal_objects PRIVATE
  escape.c
  header.c
  identify.c
  layout.c
  metadata.c
  name_index.c
  open.c
  scanner.c
  shard.c
  sort.c
  split.c
  storage.c
  swap.c
  tensor.c
  value.c
)
