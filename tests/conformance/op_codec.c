#include "conformance/op_codec.h"

#include <gpuhal/codec.h>

void host_encode(gpuhal_type type, const float *values, void *encoded, uint64_t count) {
    assert_ok(gpuhal_dequantize(NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = GPUHAL_TYPE_F32,
                                                  .output_type = type, .count = count,
                                                  .input = values, .output = encoded)));
}

void host_decode(gpuhal_type type, const void *encoded, float *values, uint64_t count) {
    assert_ok(
        gpuhal_dequantize(NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = type, .count = count,
                                            .input = encoded, .output = values, .scale = 1)));
}
