/* Text made safe to print. */
#include "support/check.h"

#define assert_escapes(text, capacity, expected)                     \
    do {                                                             \
        char found[64];                                              \
        gpuhal_escape_text(text, sizeof(text) - 1, found, capacity); \
        assert_string_equal(found, expected);                        \
    } while (0)

static void escaped_text_stays_text(void **state) {
    (void)state;
    assert_escapes("caf\xc3\xa9 \xf0\x9f\xa6\x99", 64, "caf\xc3\xa9 \xf0\x9f\xa6\x99");
    assert_escapes("\0\t\r\n\x1b[2J\x7f\\", 64, "\\x00\\t\\r\\n\\x1b[2J\\x7f\\\\");
    assert_escapes("\xc2\x9b\xe2\x80\x8f\xe2\x80\xa8", 64, "\\u009b\\u200f\\u2028");
    assert_escapes("\x9b\xc0\xaf\xed\xa0\x80", 64, "\\x9b\\xc0\\xaf\\xed\\xa0\\x80");
    assert_escapes("\xf4\x90\x80\x80\xe2\x96", 64, "\\xf4\\x90\\x80\\x80\\xe2\\x96");
    assert_escapes("abcdef", 7, "abcdef");
    assert_escapes("abcdefg", 7, "abc...");
    assert_escapes("ab\xc3\xa9\n\n", 7, "ab...");
    assert_escapes("abc", 2, ".");
    assert_int_equal(gpuhal_escape_text("a\n", 2, NULL, 0), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaped_text_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
