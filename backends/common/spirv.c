#include "backends/common/spirv.h"

#include "platform/error.h"

enum { MAGIC = 0x07230203 };

gpuhal_status ghal_spirv_check_form(const uint32_t *words, size_t size, gpuhal_status refusal) {
    size_t count = size / sizeof *words;
    if (size % sizeof *words || count <= SPIRV_HEADER_WORDS || words[0] != MAGIC)
        return GHAL_FAIL(refusal, "the %zu bytes of code are not SPIR-V", size);
    for (size_t at = SPIRV_HEADER_WORDS, length; at < count; at += length) {
        length = spirv_length(&words[at]);
        if (!length || length > count - at)
            return GHAL_FAIL(refusal, "the SPIR-V is cut short or damaged at word %zu", at);
    }
    return GPUHAL_OK;
}
