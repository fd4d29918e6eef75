/* Writes out as many scalars as need no buffer. */
#include "../portable_shared.h"

#define echo_128_buffers(B) B(output)
#define echo_128_scalars(U, F) U(first) RUN_OF_25(U, w) RUN_OF_5(U, x)

KERNEL(echo_128) {
    u32 at = args.first;
    if (THREAD == 0u) {
        echo_128_scalars(ECHO, ECHO)
    }
}
