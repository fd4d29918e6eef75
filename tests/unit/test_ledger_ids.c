/* Reservations that are named by their ids, in the environment and in descriptors. */
#include "support/allocator_rig.h"
#include "support/sample_model.h"

#include <gpuhal/plan.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TOTAL (100 * MIB)

static gpuhal_status try_inheriting(const char *ledger, const char *ids) {
    gpuhal_context *context;
    setenv(GPUHAL_INHERIT_VARIABLE, ids, 1);
    gpuhal_status status = gpuhal_context_create(
        GPUHAL_DESC(gpuhal_context_desc, .thread_count = 1, .ledger_directory = ledger), &context);
    unsetenv(GPUHAL_INHERIT_VARIABLE);
    gpuhal_context_release(context);
    return status;
}

static void an_inherited_id_that_is_unknown_is_refused_by_name(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig owner = allocator_rig_open_gpu(ledger.text, TOTAL);
    uint64_t id = reserve_on(&owner, "gpu:0", REQUEST(.bytes = MIB));
    assert_ok(gpuhal_allocator_pass_on(owner.allocator, id));
    char ids[64];
    snprintf(ids, sizeof ids, "12345,%" PRIu64, id);
    assert_fails(try_inheriting(ledger.text, ids), GPUHAL_ERROR_NOT_FOUND,
                 "GPUHAL_RESERVATIONS names reservation 12345,");
    assert_ok(try_inheriting(ledger.text, ids + sizeof "12345"));
    assert_ok(try_inheriting(ledger.text, ""));
    assert_ok(try_inheriting("", ids));
    assert_ok(try_inheriting("/dev/null/ledger", ids));
    const char *const junk[] = {"junk", "12x", "-3", "0", "99999999999999999999"};
    for (size_t i = 0; i < sizeof junk / sizeof *junk; i++)
        assert_invalid(try_inheriting(ledger.text, junk[i]), junk[i]);
    allocator_rig_close(&owner);
}

static allocator_rig open_heir(const char *ledger, const allocator_rig *owner, uint64_t id) {
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, id);
    assert_ok(gpuhal_allocator_pass_on(owner->allocator, id));
    setenv(GPUHAL_INHERIT_VARIABLE, text, 1);
    allocator_rig heir = allocator_rig_open_gpu(ledger, TOTAL);
    unsetenv(GPUHAL_INHERIT_VARIABLE);
    return heir;
}

static void an_heir_restores_a_living_reservation_and_outlives_it(void **state) {
    (void)state;
    test_path ledger = scratch_path("heirs");
    allocator_rig owner = allocator_rig_open_gpu(ledger.text, TOTAL);
    allocator_rig other = allocator_rig_open_gpu(ledger.text, TOTAL);
    uint64_t id = reserve_on(&owner, "gpu:0", REQUEST(.bytes = 60 * MIB));
    allocator_rig heir = open_heir(ledger.text, &owner, id);
    int inherited = dup(100); /* as a child would have it */
    assert_int_equal(unlink(scratch_path("heirs/%" PRIu64 ".lease", id).text), 0);
    assert_int_equal(status_of(&heir, NULL).inherited, 60 * MIB);
    assert_int_equal(available_on(&other, NULL), 40 * MIB);

    allocator_rig_close(&owner);
    assert_int_equal(status_of(&heir, NULL).inherited, 0);
    reserve_on(&other, "gpu:0", REQUEST(.bytes = 70 * MIB));
    assert_fails(try_reserve(&heir, REQUEST(.bytes = 31 * MIB)), GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY,
                 "reserved");
    reserve_on(&heir, "gpu:0", REQUEST(.bytes = 30 * MIB));
    assert_int_equal(close(inherited), 0);
    allocator_rig_close(&heir);
    allocator_rig_close(&other);
}

static gpuhal_status try_buffer(gpuhal_device *device, uint64_t id) {
    gpuhal_buffer *buffer;
    gpuhal_status status = gpuhal_buffer_create(
        device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 1, .reservation = id), &buffer);
    gpuhal_buffer_release(buffer);
    return status;
}

static void a_descriptor_takes_only_an_id_that_it_can_charge(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig owner = allocator_rig_open_gpu(ledger.text, TOTAL);
    uint64_t inherited = reserve_on(&owner, "gpu:0", REQUEST(.bytes = MIB));
    uint64_t foreign = reserve_on(&owner, "gpu:0", REQUEST(.bytes = MIB));
    allocator_rig rig = open_heir(ledger.text, &owner, inherited);
    ADD_BACKEND(&rig, "second", GPU(TOTAL));
    uint64_t own = reserve_on(&rig, "gpu:0", REQUEST(.bytes = MIB));
    uint64_t elsewhere = reserve_on(&rig, "second:0", REQUEST(.bytes = MIB, .backend = "second"));
    gpuhal_device *device;
    assert_ok(gpuhal_device_open(rig.context, "gpu:0", &device));
    assert_ok(try_buffer(device, own));
    assert_ok(try_buffer(device, inherited));
    assert_fails(try_buffer(device, 12345), GPUHAL_ERROR_NOT_FOUND, "reservation 12345 is unknown");
    assert_fails(try_buffer(device, foreign), GPUHAL_ERROR_NOT_FOUND, "unknown to this context");
    assert_invalid(try_buffer(device, elsewhere), "is for second:0, not gpu:0");
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, own));
    assert_fails(try_buffer(device, own), GPUHAL_ERROR_NOT_FOUND, "released");

    sample_model *sample = sample_mixed();
    const gpuhal_load_desc *load = SAMPLE_LOAD(sample, .reservation = 12345);
    gpuhal_model *model;
    gpuhal_plan *plan;
    assert_fails(gpuhal_model_load(device, load, &model), GPUHAL_ERROR_NOT_FOUND, "12345");
    assert_fails(
        gpuhal_plan_create(rig.allocator, GPUHAL_DESC(gpuhal_plan_desc, .load = load), &plan),
        GPUHAL_ERROR_NOT_FOUND, "12345");
    sample_free(sample);
    gpuhal_device_release(device);
    allocator_rig_close(&rig);
    allocator_rig_close(&owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_heir_restores_a_living_reservation_and_outlives_it),
        cmocka_unit_test(an_inherited_id_that_is_unknown_is_refused_by_name),
        cmocka_unit_test(a_descriptor_takes_only_an_id_that_it_can_charge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
