target_sources(gpuhal_objects PRIVATE decode.c decode_baseline.c dequantize.c interleaved.c
               quantize.c types.c)
gpuhal_isa_sources(avx2 decode_avx2.c expand_avx2.c)
gpuhal_isa_sources(avx512 expand_avx512.c)
set_source_files_properties(quantize.c TARGET_DIRECTORY gpuhal_objects
  PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
