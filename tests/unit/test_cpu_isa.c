/* The choice of instruction set. */
#include "support/check.h"

#include "platform/isa.h"

#include <stdlib.h>

/* Under an emulator the processor is known, so a failure to detect it cannot pass as a skip. */
static void the_expected_instruction_set_is_chosen(void **state) {
    (void)state;
    const char *expected = getenv("GPUHAL_TEST_EXPECTED_ISA");
    if (!expected)
        skip_because("GPUHAL_TEST_EXPECTED_ISA names no instruction set");
    assert_string_equal(ghal_isa_name(ghal_isa_best()), expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_expected_instruction_set_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
