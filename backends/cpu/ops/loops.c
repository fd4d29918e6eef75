#include "backends/cpu/ops/loops.h"

const ghal_cpu_loops *ghal_cpu_loops_for(ghal_isa isa) {
#ifdef GHAL_HAVE_X86_KERNELS
    if (isa >= GHAL_ISA_AVX2)
        return isa == GHAL_ISA_AVX512 ? &ghal_cpu_loops_avx512 : &ghal_cpu_loops_avx2;
#elif defined(GHAL_HAVE_NEON_KERNELS)
    if (isa >= GHAL_ISA_NEON)
        return isa == GHAL_ISA_DOTPROD ? &ghal_cpu_loops_dotprod : &ghal_cpu_loops_neon;
#endif
    (void)isa;
    return &ghal_cpu_loops_baseline;
}
