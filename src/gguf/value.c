#include "gguf/value.h"

#include "platform/numbers.h"

#include <string.h>

/* X(enumerator, name, C type, member of a value) */
#define VALUE_TYPES(X)                         \
    X(U8, "u8", uint8_t, u64)                  \
    X(I8, "i8", int8_t, i64)                   \
    X(U16, "u16", uint16_t, u64)               \
    X(I16, "i16", int16_t, i64)                \
    X(U32, "u32", uint32_t, u64)               \
    X(I32, "i32", int32_t, i64)                \
    X(U64, "u64", uint64_t, u64)               \
    X(I64, "i64", int64_t, i64)                \
    X(F32, "f32", float, f64)                  \
    X(F64, "f64", double, f64)                 \
    X(BOOL, "bool", bool, boolean)             \
    X(STRING, "string", gpuhal_string, string) \
    X(ARRAY, "array", gpuhal_gguf_array, array)

_Static_assert(sizeof(bool) == 1, "arrays of bool are used as the file stores them");

static const struct {
    const char *name;
    uint32_t size;
} value_types[] = {
#define ROW(NAME, name, item_type, member) [GPUHAL_GGUF_##NAME] = {name, sizeof(item_type)},
    VALUE_TYPES(ROW)
#undef ROW
};

const char *gpuhal_gguf_type_name(gpuhal_gguf_type type) {
    return (size_t)type < GHAL_COUNT(value_types) ? value_types[type].name : NULL;
}

uint32_t ghal_gguf_item_size(gpuhal_gguf_type type) {
    return value_types[type].size;
}

gpuhal_gguf_value ghal_gguf_item_value(gpuhal_gguf_type type, const void *item) {
    gpuhal_gguf_value value = {.type = type};
    switch (type) {
#define WIDEN(NAME, name, item_type, member)  \
    case GPUHAL_GGUF_##NAME: {                \
        item_type stored;                     \
        memcpy(&stored, item, sizeof stored); \
        value.as.member = stored;             \
        break;                                \
    }
        VALUE_TYPES(WIDEN) /* NOLINT(bugprone-signed-char-misuse): I8 is a number */
#undef WIDEN
    }
    return value;
}
