target_sources(gpuhal_objects PRIVATE dialect.c launch_attention.c launch_matmul.c loops.c
               loops_baseline.c matmul.c)
gpuhal_isa_sources(avx2 loops_avx2.c)
gpuhal_isa_sources(avx512 loops_avx512.c)
gpuhal_isa_sources(neon loops_neon.c)
gpuhal_isa_sources(dotprod loops_dotprod.c)
