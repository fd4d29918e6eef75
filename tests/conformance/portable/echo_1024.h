/* Writes out the most scalars that a kernel may have. */
#include "../portable_shared.h"

#define echo_1024_buffers(B) B(output)
#define echo_1024_scalars(U, F) U(first) RUN_OF_125(U, w) RUN_OF_125(U, x) U(p) U(q) U(r) U(last)

KERNEL(echo_1024) {
    u32 at = args.first;
    if (THREAD == 0u) {
        echo_1024_scalars(ECHO, ECHO)
    }
}
