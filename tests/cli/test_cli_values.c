/* The values that options take. */
#include "common/cli.h"
#include "common/list.h"
#include "support/check.h"

#include <string.h>

static void sizes_take_units(void **state) {
    (void)state;
    const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},
                {"4096", 4096},
                {"12B", 12},
                {"512k", 512 << 10},
                {"1.5GiB", 3 << 29},
                {"2 MB", 2000000},
                {"0.05kb", 50},
                {".5G", 1 << 29},
                {"8Gi", UINT64_C(8) << 30},
                {"16T", UINT64_C(1) << 44},
                {"18446744073709551615", UINT64_MAX}};
    const char *const bad[] = {"",
                               ".",
                               ".G",
                               ".5",
                               "8i",
                               "-1",
                               "K",
                               "1.",
                               "1.5",
                               "1X",
                               "1KiBs",
                               "1e3",
                               "18446744073709551616",
                               "16777216T"};
    uint64_t bytes = 0;
    for (size_t i = 0; i < CLI_COUNT(good); i++) {
        assert_true(cli_parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < CLI_COUNT(bad); i++)
        assert_false(cli_parse_size(bad[i], &bytes));
    assert_int_equal(strcmp(cli_format_size(1023).text, "1023 B"), 0);
    assert_int_equal(strcmp(cli_format_size(3 << 29).text, "1.50 GiB"), 0);
    assert_int_equal(strcmp(cli_format_size(GPUHAL_UNKNOWN).text, "unknown"), 0);
}

static void counts_take_units_that_are_not_bytes(void **state) {
    (void)state;
    uint64_t count = 0;
    assert_true(cli_parse_count("128k", &count));
    assert_int_equal(count, 131072);
    assert_true(cli_parse_count("1.5M", &count));
    assert_int_equal(count, 3 << 19);
    assert_false(cli_parse_count("128KB", &count));
    assert_false(cli_parse_count("8B", &count));
    assert_false(cli_parse_count("1.5", &count));
}

static void a_list_gives_empty_items_and_cuts_long_ones(void **state) {
    (void)state;
    const char *const items[] = {"abc", "", "lon", "x", ""};
    const char *list = " abc , ,long,x,";
    for (size_t i = 0; i < CLI_COUNT(items); i++) {
        char item[4];
        assert_non_null(list);
        assert_int_equal(cli_take_item(&list, item, sizeof item), i != 2);
        assert_string_equal(item, items[i]);
    }
    assert_null(list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(counts_take_units_that_are_not_bytes),
        cmocka_unit_test(a_list_gives_empty_items_and_cuts_long_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
