/* Typed access to metadata. */
#include "gguf/model.h"
#include "gguf/value.h"
#include "platform/error.h"
#include "platform/numbers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_signed(gpuhal_gguf_type type) {
    return type == GPUHAL_GGUF_I8 || type == GPUHAL_GGUF_I16 || type == GPUHAL_GGUF_I32 ||
           type == GPUHAL_GGUF_I64;
}

static bool is_unsigned(gpuhal_gguf_type type) {
    return type == GPUHAL_GGUF_U8 || type == GPUHAL_GGUF_U16 || type == GPUHAL_GGUF_U32 ||
           type == GPUHAL_GGUF_U64;
}

/* A value and where it came from: a shard's key, or else an array's item. */
typedef struct found {
    gpuhal_gguf_value value;
    const ghal_shard *shard;
    const char *key;
    size_t index;
} found;

static ghal_quoted quote_key(const char *key) {
    return ghal_quote((gpuhal_string){key, strlen(key)});
}

/* Puts the value's origin before the message. */
static gpuhal_status blame(const found *it) {
    if (it->shard)
        return GHAL_BAD_SHARD(it->shard, "key '%s' %s", quote_key(it->key).text,
                              gpuhal_last_error());
    return GHAL_FAIL(GPUHAL_ERROR_BAD_FILE, "array item %zu %s", it->index, gpuhal_last_error());
}

#define REFUSE(it, ...) ((void)gpuhal_fail(GPUHAL_ERROR_BAD_FILE, __VA_ARGS__), blame(it))

static gpuhal_status refuse_type(const found *it, const char *wanted) {
    return REFUSE(it, "has type %s, not %s", gpuhal_gguf_type_name(it->value.type), wanted);
}

static gpuhal_status require_type(const found *it, gpuhal_gguf_type type) {
    return it->value.type == type ? GPUHAL_OK : refuse_type(it, gpuhal_gguf_type_name(type));
}

/* Once this passes, as.i64 and as.u64 agree wherever the range allows both. */
static gpuhal_status require_integer(const found *it, int64_t least, uint64_t most) {
    const gpuhal_gguf_value *value = &it->value;
    if (!is_signed(value->type) && !is_unsigned(value->type))
        return refuse_type(it, "an integer");
    bool negative = is_signed(value->type) && value->as.i64 < 0;
    if (negative ? value->as.i64 >= least : value->as.u64 <= most)
        return GPUHAL_OK;
    return REFUSE(it, "is %s%" PRIu64 ", outside the range %" PRId64 " to %" PRIu64,
                  negative ? "-" : "", negative ? 0 - value->as.u64 : value->as.u64, least, most);
}

static gpuhal_status to_number(const found *it, double *out) {
    const gpuhal_gguf_value *value = &it->value;
    if (value->type == GPUHAL_GGUF_F32 || value->type == GPUHAL_GGUF_F64)
        *out = value->as.f64;
    else if (is_signed(value->type))
        *out = (double)value->as.i64;
    else if (is_unsigned(value->type))
        *out = (double)value->as.u64;
    else
        return refuse_type(it, "a number");
    return GPUHAL_OK;
}

gpuhal_status ghal_shard_get_count(const ghal_shard *shard, const char *key, uint64_t most,
                                   uint64_t *out) {
    const gpuhal_gguf_entry *entry = ghal_name_index_find(&shard->keys, key);
    if (!entry)
        return GPUHAL_OK;
    GHAL_TRY(require_integer(&(found){entry->value, shard, key}, 0, most));
    *out = entry->value.as.u64;
    return GPUHAL_OK;
}

const gpuhal_gguf_entry *gpuhal_gguf_entry_at(const gpuhal_gguf *file, size_t index) {
    return file && index < file->info.key_count ? &file->shards[0]->entries[index] : NULL;
}

const gpuhal_gguf_value *gpuhal_gguf_find(const gpuhal_gguf *file, const char *key) {
    const gpuhal_gguf_entry *entry =
        file && key ? ghal_name_index_find(&file->shards[0]->keys, key) : NULL;
    return entry ? &entry->value : NULL;
}

static gpuhal_status look_up(const gpuhal_gguf *file, const char *key, const void *out, found *it) {
    GHAL_REQUIRE(file && key && out, "a metadata getter's file, key or output is NULL");
    const gpuhal_gguf_value *value = gpuhal_gguf_find(file, key);
    if (!value)
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "%s has no key '%s'",
                         file->shards[0]->storage.name, quote_key(key).text);
    *it = (found){*value, file->shards[0], key};
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_u32(const gpuhal_gguf *file, const char *key, uint32_t *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_integer(&it, 0, UINT32_MAX));
    *out = (uint32_t)it.value.as.u64;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_i32(const gpuhal_gguf *file, const char *key, int32_t *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_integer(&it, INT32_MIN, INT32_MAX));
    *out = (int32_t)it.value.as.i64;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_u64(const gpuhal_gguf *file, const char *key, uint64_t *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_integer(&it, 0, UINT64_MAX));
    *out = it.value.as.u64;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_i64(const gpuhal_gguf *file, const char *key, int64_t *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_integer(&it, INT64_MIN, INT64_MAX));
    *out = it.value.as.i64;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_f32(const gpuhal_gguf *file, const char *key, float *out) {
    found it;
    double number = 0;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(to_number(&it, &number));
    if (isfinite(number) && fabs(number) > FLT_MAX)
        return REFUSE(&it, "is %g, outside the range of f32", number);
    *out = (float)number;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_f64(const gpuhal_gguf *file, const char *key, double *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    return to_number(&it, out);
}

gpuhal_status gpuhal_gguf_get_bool(const gpuhal_gguf *file, const char *key, bool *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_type(&it, GPUHAL_GGUF_BOOL));
    *out = it.value.as.boolean;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_string(const gpuhal_gguf *file, const char *key, gpuhal_string *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_type(&it, GPUHAL_GGUF_STRING));
    *out = it.value.as.string;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_get_array(const gpuhal_gguf *file, const char *key,
                                    gpuhal_gguf_array *out) {
    found it;
    GHAL_TRY(look_up(file, key, out, &it));
    GHAL_TRY(require_type(&it, GPUHAL_GGUF_ARRAY));
    *out = it.value.as.array;
    return GPUHAL_OK;
}

static gpuhal_status pick(const gpuhal_gguf_array *array, size_t index, const void *out,
                          found *it) {
    GHAL_REQUIRE(array && out, "an array getter's array or output is NULL");
    GHAL_REQUIRE(index < array->count, "index %zu is past the end of an array of %zu", index,
                 array->count);
    GHAL_REQUIRE(array->items && gpuhal_gguf_type_name(array->type),
                 "the array is not one from a GGUF file");
    const char *item = (const char *)array->items + index * ghal_gguf_item_size(array->type);
    *it = (found){ghal_gguf_item_value(array->type, item), .index = index};
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_array_value(const gpuhal_gguf_array *array, size_t index,
                                      gpuhal_gguf_value *out) {
    found it;
    GHAL_TRY(pick(array, index, out, &it));
    *out = it.value;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_array_i64(const gpuhal_gguf_array *array, size_t index, int64_t *out) {
    found it;
    GHAL_TRY(pick(array, index, out, &it));
    GHAL_TRY(require_integer(&it, INT64_MIN, INT64_MAX));
    *out = it.value.as.i64;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_gguf_array_f64(const gpuhal_gguf_array *array, size_t index, double *out) {
    found it;
    GHAL_TRY(pick(array, index, out, &it));
    return to_number(&it, out);
}

gpuhal_status gpuhal_gguf_array_string(const gpuhal_gguf_array *array, size_t index,
                                       gpuhal_string *out) {
    found it;
    GHAL_TRY(pick(array, index, out, &it));
    GHAL_TRY(require_type(&it, GPUHAL_GGUF_STRING));
    *out = it.value.as.string;
    return GPUHAL_OK;
}
