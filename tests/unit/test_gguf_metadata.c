/* Typed metadata. */
#include "platform/numbers.h"
#include "support/gguf_check.h"

#define BAD GPUHAL_ERROR_BAD_FILE

static void integers_of_any_width_are_read(void **state) {
    (void)state;
    const gpuhal_gguf_type types[] = {GPUHAL_GGUF_U8,  GPUHAL_GGUF_I8,  GPUHAL_GGUF_U16,
                                      GPUHAL_GGUF_I16, GPUHAL_GGUF_U32, GPUHAL_GGUF_I32,
                                      GPUHAL_GGUF_U64, GPUHAL_GGUF_I64};
    for (size_t i = 0; i < 2 * GHAL_COUNT(types); i++) {
        gpuhal_gguf_type type = types[i / 2];
        int32_t expected = i / 2 % 2 ? -100 : 200;
        gguf_writer writer = {.big_endian = i % 2};
        gguf_add_integer(&writer, "n", type, (uint64_t)expected);
        gguf_put_key(&writer, "list", GPUHAL_GGUF_ARRAY);
        gguf_put_array(&writer, type, 2);
        gguf_put_integer(&writer, type, 1);
        gguf_put_integer(&writer, type, (uint64_t)expected);
        gpuhal_gguf *file = open_written(&writer);
        int32_t narrow = 0;
        int64_t item = 0;
        double number = 0;
        gpuhal_gguf_array list;
        assert_int_equal(gpuhal_gguf_find(file, "n")->type, type);
        assert_ok(gpuhal_gguf_get_i32(file, "n", &narrow));
        assert_ok(gpuhal_gguf_get_f64(file, "n", &number));
        assert_ok(gpuhal_gguf_get_array(file, "list", &list));
        assert_ok(gpuhal_gguf_array_i64(&list, 1, &item));
        assert_true(narrow == expected && item == expected && number == expected);
        gpuhal_gguf_release(file);
    }
}

static void a_failed_getter_names_the_key_and_keeps_the_default(void **state) {
    (void)state;
    gguf_writer writer = {0};
    gguf_add_integer(&writer, "negative", GPUHAL_GGUF_I64, (uint64_t)INT64_MIN);
    gguf_add_integer(&writer, "huge", GPUHAL_GGUF_U64, UINT64_MAX);
    gguf_add_f32(&writer, "float", 1);
    gguf_add_string(&writer, "text", "1");
    gguf_put_key(&writer, "vast", GPUHAL_GGUF_F64);
    gguf_put_float(&writer, GPUHAL_GGUF_F64, 1e300);
    gpuhal_gguf *file = open_written(&writer);
    uint32_t u32 = 7;
    int32_t i32 = 7;
    uint64_t u64 = 7;
    int64_t i64 = 7;
    float f32 = 7;
    assert_fails(gpuhal_gguf_get_u32(file, "absent", &u32), GPUHAL_ERROR_NOT_FOUND, "'absent'");
    assert_fails(gpuhal_gguf_get_u32(file, "huge", &u32), BAD, "'huge' is 18446744073709551615");
    assert_fails(gpuhal_gguf_get_u32(file, "float", &u32), BAD, "type f32, not an integer");
    assert_fails(gpuhal_gguf_get_i32(file, "negative", &i32), BAD, "is -9223372036854775808");
    assert_fails(gpuhal_gguf_get_u64(file, "negative", &u64), BAD, "outside the range");
    assert_fails(gpuhal_gguf_get_i64(file, "huge", &i64), BAD, "outside the range");
    assert_fails(gpuhal_gguf_get_f32(file, "vast", &f32), BAD, "outside the range of f32");
    assert_fails(gpuhal_gguf_get_f32(file, "text", &f32), BAD, "not a number");
    assert_fails(gpuhal_gguf_get_bool(file, "huge", &(bool){0}), BAD, "not bool");
    assert_fails(gpuhal_gguf_get_string(file, "huge", &(gpuhal_string){0}), BAD, "not string");
    assert_fails(gpuhal_gguf_get_array(file, "text", &(gpuhal_gguf_array){0}), BAD, "not array");
    assert_fails(gpuhal_gguf_get_u32(file, NULL, &u32), GPUHAL_ERROR_INVALID_ARGUMENT, "NULL");
    assert_true(u32 == 7 && i32 == 7 && u64 == 7 && i64 == 7 && f32 == 7);
    assert_ok(gpuhal_gguf_get_u64(file, "huge", &u64));
    assert_ok(gpuhal_gguf_get_i64(file, "negative", &i64));
    assert_ok(gpuhal_gguf_get_f32(file, "float", &f32));
    assert_true(u64 == UINT64_MAX && i64 == INT64_MIN && f32 == 1);
    gpuhal_gguf_release(file);
}

static void any_bool_but_zero_is_true(void **state) {
    (void)state;
    gguf_writer writer = {0};
    gguf_add_integer(&writer, "yes", GPUHAL_GGUF_BOOL, 0x80);
    gguf_add_integer(&writer, "no", GPUHAL_GGUF_BOOL, 0);
    gpuhal_gguf *file = open_written(&writer);
    bool value = false;
    assert_ok(gpuhal_gguf_get_bool(file, "yes", &value));
    assert_int_equal(value, true);
    assert_ok(gpuhal_gguf_get_bool(file, "no", &value));
    assert_int_equal(value, false);
    gpuhal_gguf_release(file);
}

static void tokens_keep_every_byte(void **state) {
    (void)state;
    static char long_text[200000]; /* longer than the reader's window */
    for (size_t i = 0; i < sizeof long_text; i++)
        long_text[i] = (char)(i % 251);
    const gpuhal_string tokens[] = {
        {"a\0b", 3}, {"", 0}, {long_text, sizeof long_text}, {"\0", 1}, {"\xff\xe2\x96", 3}};
    gguf_writer writer = {0};
    gguf_put_key(&writer, "tokens", GPUHAL_GGUF_ARRAY);
    gguf_put_array(&writer, GPUHAL_GGUF_STRING, 20000);
    for (size_t i = 0; i < 20000; i++) {
        const gpuhal_string *token = &tokens[i < GHAL_COUNT(tokens) ? i : 0];
        gguf_put_string(&writer, token->data, token->size);
    }
    gpuhal_gguf *file = open_written(&writer);
    gpuhal_gguf_array array;
    gpuhal_string found;
    assert_ok(gpuhal_gguf_get_array(file, "tokens", &array));
    for (size_t i = 0; i < 20000; i++) {
        const gpuhal_string *token = &tokens[i < GHAL_COUNT(tokens) ? i : 0];
        assert_ok(gpuhal_gguf_array_string(&array, i, &found));
        assert_int_equal(found.size, token->size);
        assert_memory_equal(found.data, token->data, token->size);
    }
    assert_fails(gpuhal_gguf_array_string(&array, 20000, &found), GPUHAL_ERROR_INVALID_ARGUMENT,
                 "index 20000");
    assert_fails(gpuhal_gguf_array_f64(&array, 3, &(double){0}), BAD, "item 3 has type string");
    gpuhal_gguf_release(file);
}

static void nested_arrays_are_plain_c_arrays(void **state) {
    (void)state;
    gguf_writer writer = {.big_endian = true};
    gguf_put_key(&writer, "nested", GPUHAL_GGUF_ARRAY);
    gguf_put_array(&writer, GPUHAL_GGUF_ARRAY, 3);
    gguf_put_array(&writer, GPUHAL_GGUF_STRING, 1);
    gguf_put_string(&writer, "odd", 3);
    gguf_put_array(&writer, GPUHAL_GGUF_ARRAY, 0);
    gguf_put_array(&writer, GPUHAL_GGUF_F64, 2);
    gguf_put_float(&writer, GPUHAL_GGUF_F64, 0.1);
    gguf_put_float(&writer, GPUHAL_GGUF_F64, -2.5);
    gpuhal_gguf *file = open_written(&writer);
    const gpuhal_gguf_array *rows = gpuhal_gguf_find(file, "nested")->as.array.items;
    assert_string_equal(((const gpuhal_string *)rows[0].items)->data, "odd");
    assert_int_equal(rows[1].count, 0);
    assert_int_equal((uintptr_t)rows[2].items % sizeof(double), 0);
    double last = 0;
    assert_ok(gpuhal_gguf_array_f64(&rows[2], 1, &last));
    assert_true(*(const double *)rows[2].items == 0.1 && last == -2.5);
    gpuhal_gguf_release(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_of_any_width_are_read),
        cmocka_unit_test(a_failed_getter_names_the_key_and_keeps_the_default),
        cmocka_unit_test(any_bool_but_zero_is_true),
        cmocka_unit_test(tokens_keep_every_byte),
        cmocka_unit_test(nested_arrays_are_plain_c_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
