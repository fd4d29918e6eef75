/* Asking NVML for a GPU's free memory, over a fake. */
#include "support/check.h"

#include "backends/cuda/nvml.h"
#include "platform/library.h"

static bool ask(ghal_nvml *nvml, uint8_t first_byte, uint64_t *bytes) {
    uint8_t uuid[16] = {first_byte};
    for (int i = 1; i < 16; i++)
        uuid[i] = (uint8_t)(0x11 * i);
    return ghal_nvml_free_bytes(nvml, uuid, bytes);
}

static void gpus_and_partitions_are_found_by_uuid(void **state) {
    (void)state;
    void *library;
    int (*users)(void);
    assert_ok(ghal_library_open((const char *const[]){FAKE, NULL}, &library));
    assert_true(ghal_library_find(library, "fake_users", &users));

    ghal_nvml nvml;
    uint64_t bytes = 0;
    ghal_nvml_init(&nvml, FAKE);
    assert_int_equal(users(), 0);
    assert_true(ask(&nvml, 0, &bytes));
    assert_int_equal(bytes, UINT64_C(70) << 30);
    assert_true(ask(&nvml, 1, &bytes));
    assert_int_equal(bytes, UINT64_C(9) << 30);
    assert_false(ask(&nvml, 2, &bytes));
    assert_false(ask(&nvml, 3, &bytes));
    assert_int_equal(users(), 1);
    ghal_nvml_deinit(&nvml);
    assert_int_equal(users(), 0);
    ghal_library_close(library);
}

static void an_absent_library_gives_no_answer(void **state) {
    (void)state;
    ghal_nvml nvml;
    uint64_t bytes;
    ghal_nvml_init(&nvml, FAKE ".absent");
    assert_false(ask(&nvml, 0, &bytes));
    ghal_nvml_deinit(&nvml);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpus_and_partitions_are_found_by_uuid),
        cmocka_unit_test(an_absent_library_gives_no_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
