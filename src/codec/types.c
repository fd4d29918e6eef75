#include <gpuhal/types.h>

#include "platform/error.h"
#include "platform/numbers.h"

#include <inttypes.h>

enum { I2_S_TAIL_BYTES = 32 };

#define ENTRY(NAME, id, weights, bytes, decoder)            \
    [id] = {#NAME,                                          \
            GPUHAL_TYPE_##NAME,                             \
            weights,                                        \
            bytes,                                          \
            (id) == GPUHAL_TYPE_I2_S ? I2_S_TAIL_BYTES : 0, \
            decoder},
#define WEIGHT_ENTRY(NAME, name, id, weights, bytes) ENTRY(NAME, id, weights, bytes, true)
#define PLAIN_ENTRY(NAME, name, id, weights, bytes) ENTRY(NAME, id, weights, bytes, false)

static const gpuhal_type_info types[] = {GPUHAL_WEIGHT_TYPES(WEIGHT_ENTRY)
                                             GPUHAL_PLAIN_TYPES(PLAIN_ENTRY)};

const gpuhal_type_info *gpuhal_type_get_info(gpuhal_type type) {
    return (uint32_t)type < GHAL_COUNT(types) && types[type].name ? &types[type] : NULL;
}

/* Not strcasecmp, which follows the host process's locale. */
static bool matches_upper_case(const char *text, const char *upper) {
    for (; *upper; text++, upper++)
        if ((*text >= 'a' && *text <= 'z' ? *text - 'a' + 'A' : *text) != *upper)
            return false;
    return *text == '\0';
}

gpuhal_status gpuhal_type_from_name(const char *name, gpuhal_type *type) {
    GHAL_REQUIRE_GIVEN(name);
    GHAL_REQUIRE_GIVEN(type);
    for (size_t i = 0; i < GHAL_COUNT(types); i++) {
        if (types[i].name && matches_upper_case(name, types[i].name)) {
            *type = types[i].type;
            return GPUHAL_OK;
        }
    }
    return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "no type is named '%s'", name);
}

gpuhal_status gpuhal_type_tensor_size(gpuhal_type type, uint64_t columns, uint64_t rows,
                                      uint64_t *bytes) {
    GHAL_REQUIRE_GIVEN(bytes);
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    GHAL_REQUIRE(info, "type id %u is unknown", (unsigned)type);
    GHAL_REQUIRE(columns % info->block_weights == 0,
                 "a row of %" PRIu64 " is not whole %s blocks of %u", columns, info->name,
                 info->block_weights);
    uint64_t size = 0;
    bool overflows =
        __builtin_mul_overflow(columns / info->block_weights, info->block_bytes, &size) ||
        __builtin_mul_overflow(size, rows, &size) ||
        __builtin_add_overflow(size, info->tail_bytes, &size);
    GHAL_REQUIRE(!overflows, "the size of %" PRIu64 " rows of %" PRIu64 " %s overflows", rows,
                 columns, info->name);
    *bytes = size;
    return GPUHAL_OK;
}
