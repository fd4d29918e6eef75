/* Writes the elements of a cache of floats. */
#include "kernels/ops/elements.h"
#include "kernels/ops/kv_cache.h"

#define WRITE_CACHED(type, to, at, value, source)     \
    if ((type) == OUTPUT_F16)                         \
        write_f16(to, at, within_f16(value, source)); \
    else                                              \
        WRITE_FLOAT(type, to, at, value)

/* For a rotated pair named `x` and `y`. A rotation can overflow even f32. */
#define WRITE_KEY(to, at, value) \
    WRITE_CACHED(KEY_TYPE, to, at, value, turning ? float_max(float_abs(x), float_abs(y)) : (value))
