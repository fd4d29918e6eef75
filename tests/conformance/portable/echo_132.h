/* Writes out the fewest scalars that spill. */
#include "../portable_shared.h"

#define echo_132_buffers(B) B(output)
#define echo_132_scalars(U, F) U(first) RUN_OF_25(U, w) RUN_OF_5(U, x) U(last)

KERNEL(echo_132) {
    u32 at = args.first;
    if (THREAD == 0u) {
        echo_132_scalars(ECHO, ECHO)
    }
}
