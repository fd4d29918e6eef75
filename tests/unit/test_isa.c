#include "platform/isa.h"
#include "support/check.h"

#include <stdlib.h>

static void a_cap_never_raises_the_instruction_set(void **state) {
    (void)state;
    ghal_isa best = ghal_isa_capped(NULL);
    assert_int_equal(ghal_isa_capped("no such set"), best);
    for (ghal_isa isa = 0; isa < GHAL_ISA_COUNT; isa++) {
        ghal_isa capped = ghal_isa_capped(ghal_isa_name(isa));
        assert_true(ghal_isa_available(capped) && capped <= isa && capped <= best);
        if (ghal_isa_available(isa))
            assert_int_equal(capped, isa);
        else
            print_message("not run: this CPU lacks %s\n", ghal_isa_name(isa));
    }
}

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
        cmocka_unit_test(a_cap_never_raises_the_instruction_set),
        cmocka_unit_test(the_expected_instruction_set_is_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
