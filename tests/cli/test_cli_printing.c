/* That any value is safe to print, as JSON or as text. */
#include "common/json.h"
#include "common/text.h"
#include "support/check.h"

#include <math.h>

/* A quote, NUL, escape, an e acute, an overlong slash, a surrogate and a cut character. */
static const char awkward[] = "\"\0\x1b\xc3\xa9\xc0\xaf\xed\xa0\x80\xe2\x82";

static void json_is_valid_for_any_value(void **state) {
    (void)state;
    char text[256] = {0};
    cli_json json = {.stream = fmemopen(text, sizeof text, "w")};
    cli_json_begin_object(&json, NULL);
    cli_json_key(&json, "\\\n", 2);
    cli_json_bytes(&json, NULL, awkward, sizeof awkward - 1);
    cli_json_begin_array(&json, "n");
    cli_json_number(&json, NULL, NAN);
    cli_json_number(&json, NULL, -INFINITY);
    cli_json_number(&json, NULL, 0.1);
    cli_json_number(&json, NULL, 0.1 + 0.2);
    cli_json_begin_object(&json, NULL);
    cli_json_end_object(&json);
    cli_json_end_array(&json);
    cli_json_signed(&json, "i", -1);
    cli_json_end_object(&json);
    fclose(json.stream);
    assert_string_equal(text, "{\"\\\\\\n\": \"\\\"\\u0000\\u001b\xc3\xa9"
                              "\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\", "
                              "\"n\": [null, null, 0.1, 0.30000000000000004, {}], \"i\": -1}\n");
}

static void text_cannot_drive_a_terminal(void **state) {
    (void)state;
    char text[256] = {0};
    FILE *stream = fmemopen(text, sizeof text, "w");
    assert_int_equal(cli_print_text(stream, awkward, sizeof awkward - 1), 38);
    cli_print_text(stream, "\n\xc2\x9b\xe2\x80\x8f", 6);
    fclose(stream);
    assert_string_equal(text,
                        "\"\\x00\\x1b\xc3\xa9\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82\\n\\u009b\\u200f");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_is_valid_for_any_value),
        cmocka_unit_test(text_cannot_drive_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
