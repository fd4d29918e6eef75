/* The choice of a device, and the accounting within one process. */
#include "support/allocator_rig.h"
#include "support/mock_rig.h"
#include "support/sample_model.h"
#include "support/threads.h"

#include "platform/clock.h"
#include "platform/error.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define FALLBACK .flags = GPUHAL_RESERVE_FALLBACK
#define assert_no_room(call, words) assert_fails(call, GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, words)

static void eight_gpus_fill_in_turn(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "gpu", GPU(80), GPU(80), GPU(80), GPU(80), GPU(80), GPU(80), GPU(80),
                GPU(80));
    uint64_t ids[8];
    for (int i = 0; i < 8; i++) {
        char id[16];
        snprintf(id, sizeof id, "gpu:%d", i);
        ids[i] = reserve_on(&rig, id, REQUEST(.bytes = 50 + i));
        assert_true(i == 0 || ids[i] != ids[i - 1]);
    }
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 31)), "no room for 31 bytes");
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 31)), "gpu:0 has 30 ");
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 31)), "gpu:7 has 23 ");
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, ids[5]));
    reserve_on(&rig, "gpu:5", REQUEST(.bytes = 80));
    assert_int_equal(gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_OPEN), 0);
    allocator_rig_close(&rig);
}

static void mixed_devices_are_chosen_and_fallen_back_on(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "none", GPU(999, .unusable = "its driver is too old"));
    ADD_BACKEND(&rig, "fast", INTEGRATED(90), GPU(8), GPU(24));
    ADD_BACKEND(&rig, "slow", GPU(48), GPU(999, .kind = GPUHAL_DEVICE_SOFTWARE));
    ADD_BACKEND(&rig, "host", CPU(500));
    const char *name;
    assert_ok(gpuhal_allocator_default_backend(rig.allocator, &name));
    assert_string_equal(name, "fast");

    reserve_on(&rig, "fast:2", REQUEST(.bytes = 4));
    reserve_on(&rig, "fast:1", REQUEST(.bytes = 4, .device = "fast:1"));
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 5, .device = "fast:1")), "fast:1 has 4 ");
    assert_null(strstr(gpuhal_last_error(), "fast:2"));
    reserve_on(&rig, "fast:2", REQUEST(.bytes = 5, .device = "fast:1", FALLBACK));
    reserve_on(&rig, "fast:0", REQUEST(.bytes = 60));
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 40)), "fast:0 has 30 ");
    reserve_on(&rig, "slow:0", REQUEST(.bytes = 40, FALLBACK));
    reserve_on(&rig, "slow:0", REQUEST(.bytes = 1, .backend = "slow"));

    gpuhal_reservation held = {.struct_size = sizeof held};
    assert_ok(gpuhal_allocator_reserve(rig.allocator, REQUEST(.bytes = 100, FALLBACK), &held));
    assert_string_equal(held.device, "host:0");
    assert_true(held.fell_back);
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 600, FALLBACK)),
                   "none:0 is not usable: its driver is too old; slow:0 has 7 ");
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 600, FALLBACK)), "host:0 has 340 ");
    reserve_on(&rig, "slow:1", REQUEST(.bytes = 1, .device = "slow:1"));
    assert_fails(try_reserve(&rig, REQUEST(.bytes = 1, .device = "fast:3")), GPUHAL_ERROR_NOT_FOUND,
                 "there is no device fast:3");
    assert_fails(try_reserve(&rig, REQUEST(.bytes = 1, .backend = "none")),
                 GPUHAL_ERROR_UNAVAILABLE, "too old");
    reserve_on(&rig, "fast:2", REQUEST(.bytes = 1, .backend = "absent", FALLBACK));
    allocator_rig_close(&rig);
}

static void a_lost_device_is_passed_over(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "gpu", GPU(80), GPU(40));
    uint64_t id = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 10));
    INJECT(rig.mock, .call = GPUHAL_MOCK_QUERY_MEMORY, .status = GPUHAL_ERROR_DEVICE_LOST,
           .message = "it fell off the bus");
    assert_fails(try_reserve(&rig, REQUEST(.bytes = 1, .device = "gpu:0")),
                 GPUHAL_ERROR_DEVICE_LOST, "gpu:0 is not usable: it fell off the bus");
    reserve_on(&rig, "gpu:1", REQUEST(.bytes = 1));
    reserve_on(&rig, "gpu:1", REQUEST(.bytes = 1, .device = "gpu:0", FALLBACK));
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = 50)), "gpu:0 is not usable");
    gpuhal_device_list *list;
    assert_ok(gpuhal_allocator_device_list_create(rig.allocator, 0, &list));
    assert_int_equal(gpuhal_device_list_count(list), 1);
    assert_int_equal(gpuhal_device_list_at(list, 0)->memory_available, 38);
    gpuhal_device_list_release(list);
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, id));
    allocator_rig_close(&rig);
}

static void devices_that_share_memory_share_reservations(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "one", GPU(80, .uuid = {1}), GPU(80, .uuid = {2}), INTEGRATED(60), CPU(200));
    ADD_BACKEND(&rig, "two", GPU(80, .uuid = {2}), GPU(80, .uuid = {1}));
    reserve_on(&rig, "one:0", REQUEST(.bytes = 50, .device = "one:0"));
    assert_int_equal(available_on(&rig, "two:0"), 80);
    assert_int_equal(available_on(&rig, "two:1"), 30);
    gpuhal_buffer *buffer = allocate_on(&rig, "two:1", 20);
    assert_int_equal(status_of(&rig, "one:0").reserved, 30);
    assert_int_equal(available_on(&rig, "one:0"), 30);
    gpuhal_buffer_release(buffer);

    reserve_on(&rig, "one:3", REQUEST(.bytes = 100, .device = "one:3"));
    assert_int_equal(available_on(&rig, "one:2"), 60);
    reserve_on(&rig, "one:2", REQUEST(.bytes = 30, .device = "one:2"));
    assert_int_equal(available_on(&rig, "one:3"), 70);
    reserve_on(&rig, "one:3", REQUEST(.bytes = 65, .device = "one:3"));
    assert_int_equal(available_on(&rig, "one:2"), 5);
    assert_int_equal(count_holders(&rig, "one:2"), 3);
    allocator_rig_close(&rig);
}

static void allocations_are_counted_once(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "gpu", GPU(1000));
    gpuhal_buffer *earlier = allocate_on(&rig, "gpu:0", 100);
    uint64_t first = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 300));
    uint64_t second = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 200));
    gpuhal_buffer *spanning = allocate_on(&rig, "gpu:0", 400);
    gpuhal_memory_stats status = status_of(&rig, NULL);
    assert_int_equal(status.free, 500);
    assert_int_equal(status.reserved, 100);
    assert_int_equal(status.available, 400);

    gpuhal_buffer *excess = allocate_on(&rig, "gpu:0", 150);
    assert_int_equal(available_on(&rig, NULL), 350);
    gpuhal_buffer_release(excess);
    gpuhal_buffer_release(earlier);
    assert_int_equal(available_on(&rig, NULL), 500);
    INJECT(rig.mock, .call = GPUHAL_MOCK_CREATE_BUFFER);
    assert_fails(gpuhal_buffer_create(gpuhal_buffer_device(spanning),
                                      GPUHAL_DESC(gpuhal_buffer_desc, .size = 50), &excess),
                 GPUHAL_ERROR_BACKEND, "");
    assert_int_equal(status_of(&rig, NULL).reserved, 100);

    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, first));
    assert_int_equal(available_on(&rig, NULL), 500);
    gpuhal_buffer_release(spanning);
    assert_int_equal(available_on(&rig, NULL), 800);
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, second));
    assert_int_equal(available_on(&rig, NULL), 1000);
    allocator_rig_close(&rig);
}

static void a_buffer_is_charged_to_the_reservation_that_it_names(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "gpu", GPU(1000));
    uint64_t other = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 300));
    uint64_t named = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 200));
    gpuhal_device *device;
    gpuhal_buffer *buffer;
    assert_ok(gpuhal_device_open(rig.context, "gpu:0", &device));
    assert_ok(gpuhal_buffer_create(
        device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 200, .reservation = named), &buffer));
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, other));
    assert_int_equal(available_on(&rig, NULL), 800);
    gpuhal_buffer_release(buffer);
    gpuhal_device_release(device);
    allocator_rig_close(&rig);
}

static void a_commit_reports_memory_taken_elsewhere(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "gpu", GPU(1000));
    gpuhal_buffer *foreign = allocate_on(&rig, "gpu:0", 100); /* earlier, so it is untracked */
    uint64_t id = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 300));
    assert_ok(gpuhal_allocator_commit(rig.allocator, id, 100));
    assert_int_equal(status_of(&rig, NULL).reserved, 200);
    assert_ok(gpuhal_allocator_commit(rig.allocator, id, 40));
    assert_int_equal(status_of(&rig, NULL).reserved, 260);
    assert_invalid(gpuhal_allocator_commit(rig.allocator, id, 301), "a reservation of 300");
    gpuhal_buffer_release(foreign);
    allocator_rig_close(&rig);
}

static void a_device_that_tells_no_free_memory_is_still_accounted(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    assert_ok(gpuhal_mock_register(rig.context, RIG_MOCK(.flags = GPUHAL_MOCK_MINIMAL), &rig.mock));
    gpuhal_buffer *buffer = allocate_on(&rig, "mock:0", MIB);
    reserve_on(&rig, "mock:0", REQUEST(.bytes = 1000 * MIB));
    assert_int_equal(status_of(&rig, NULL).free, GPUHAL_UNKNOWN);
    assert_int_equal(available_on(&rig, NULL), 23 * MIB);
    gpuhal_buffer_release(buffer);
    allocator_rig_close(&rig);
}

static void an_allocator_keeps_to_its_backend_and_headroom(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    ADD_BACKEND(&rig, "fast", GPU(900));
    ADD_BACKEND(&rig, "slow", GPU(100));
    allocator_rig narrow = rig;
    assert_ok(gpuhal_allocator_create(
        rig.context, GPUHAL_DESC(gpuhal_allocator_desc, .backend = "slow", .headroom = 30),
        &narrow.allocator));
    assert_no_room(try_reserve(&narrow, REQUEST(.bytes = 71, FALLBACK)), "slow:0 has 70 ");
    assert_invalid(try_reserve(&narrow, REQUEST(.bytes = 1, .device = "fast:0")), "slow alone");
    uint64_t id = reserve_on(&narrow, "slow:0", REQUEST(.bytes = 70));
    assert_fails(gpuhal_allocator_end_reservation(rig.allocator, id), GPUHAL_ERROR_NOT_FOUND,
                 "unknown");
    assert_int_equal(available_on(&rig, "slow"), 30);
    gpuhal_allocator_release(narrow.allocator);
    assert_int_equal(available_on(&rig, "slow"), 100);
    allocator_rig_close(&rig);
}

static void mistakes_are_reported(void **state) {
    (void)state;
    allocator_rig rig = allocator_rig_open("");
    assert_fails(try_reserve(&rig, REQUEST(.bytes = 1)), GPUHAL_ERROR_NOT_FOUND, "no backend");
    ADD_BACKEND(&rig, "gpu", GPU(100));
    uint64_t id = reserve_on(&rig, "gpu:0", REQUEST(.bytes = 1));
    assert_fails(gpuhal_allocator_end_reservation(rig.allocator, 0), GPUHAL_ERROR_NOT_FOUND,
                 "unknown");
    assert_fails(gpuhal_allocator_pass_on(rig.allocator, id), GPUHAL_ERROR_UNAVAILABLE, "ledger");
    assert_ok(gpuhal_allocator_end_reservation(rig.allocator, id));
    assert_fails(gpuhal_allocator_end_reservation(rig.allocator, id), GPUHAL_ERROR_NOT_FOUND,
                 "released");
    assert_fails(gpuhal_allocator_commit(rig.allocator, id, 1), GPUHAL_ERROR_NOT_FOUND, "");
    assert_invalid(try_reserve(&rig, REQUEST(.bytes = 0)), "zero");
    assert_invalid(try_reserve(&rig, REQUEST(.bytes = 1, .flags = 8)), "flags");
    assert_invalid(try_reserve(&rig, REQUEST(.bytes = 1, .backend = "gp", .device = "gpu:0")),
                   "not a device of");
    assert_invalid(gpuhal_allocator_query_memory(rig.allocator, NULL, &(gpuhal_memory_stats){0}),
                   "struct_size");
    assert_no_room(try_reserve(&rig, REQUEST(.bytes = UINT64_MAX, .timeout = GPUHAL_FOREVER)), "");
    allocator_rig_close(&rig);
}

typedef struct handover {
    allocator_rig rig;
    uint64_t id;
} handover;

static gpuhal_status wait_or_release(void *user, uint32_t index) {
    handover *self = user;
    gpuhal_reservation held = {.struct_size = sizeof held};
    if (index == 0)
        return gpuhal_allocator_reserve(self->rig.allocator,
                                        REQUEST(.bytes = 60, .timeout = GPUHAL_FOREVER), &held);
    while (gpuhal_mock_call_count(self->rig.mock, GPUHAL_MOCK_QUERY_MEMORY) < 2)
        ghal_sleep(1000 * 1000);
    return gpuhal_allocator_end_reservation(self->rig.allocator, self->id);
}

static void a_request_waits_for_room(void **state) {
    (void)state;
    handover self = {allocator_rig_open("")};
    ADD_BACKEND(&self.rig, "gpu", GPU(100));
    self.id = reserve_on(&self.rig, "gpu:0", REQUEST(.bytes = 50));
    assert_no_room(try_reserve(&self.rig, REQUEST(.bytes = 60, .timeout = 1000 * 1000)), "has 50 ");
    gpuhal_mock_log_clear(self.rig.mock);
    run_on_threads(2, wait_or_release, &self);
    assert_int_equal(available_on(&self.rig, NULL), 40);
    allocator_rig_close(&self.rig);
}

typedef struct race {
    allocator_rig rig;
    gpuhal_device *device;
    atomic_uint granted;
} race;

/* The mock refuses a buffer that does not fit, so an overcommitment fails. */
static gpuhal_status reserve_and_allocate(void *user, uint32_t index) {
    race *self = user;
    for (uint32_t round = 0; round < 20; round++) {
        gpuhal_reservation held = {.struct_size = sizeof held};
        gpuhal_status status = gpuhal_allocator_reserve(
            self->rig.allocator, REQUEST(.bytes = 100 + (index * 7 + round * 13) % 200), &held);
        if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY)
            continue;
        GHAL_TRY(status);
        self->granted++;
        gpuhal_buffer *buffer;
        ghal_sleep(50 * 1000);
        GHAL_TRY(gpuhal_buffer_create(
            self->device,
            GPUHAL_DESC(gpuhal_buffer_desc, .size = held.bytes, .reservation = held.id), &buffer));
        ghal_sleep(50 * 1000);
        gpuhal_buffer_release(buffer);
        GHAL_TRY(gpuhal_allocator_end_reservation(self->rig.allocator, held.id));
    }
    return GPUHAL_OK;
}

static void sixty_four_threads_never_overcommit(void **state) {
    (void)state;
    race self = {allocator_rig_open("")};
    ADD_BACKEND(&self.rig, "gpu", GPU(1000));
    assert_ok(gpuhal_device_open(self.rig.context, "gpu:0", &self.device));
    run_on_threads(64, reserve_and_allocate, &self);
    assert_true(self.granted >= 3);
    assert_int_equal(available_on(&self.rig, NULL), 1000);
    gpuhal_device_release(self.device);
    allocator_rig_close(&self.rig);
}

static void a_load_respects_others_and_is_charged_to_its_own(void **state) {
    (void)state;
    test_path ledger = scratch_path("ledger");
    allocator_rig rig = allocator_rig_open(ledger.text);
    allocator_rig other = allocator_rig_open(ledger.text);
    ADD_BACKEND(&rig, "gpu", GPU(64 * MIB));
    ADD_BACKEND(&other, "gpu", GPU(64 * MIB));
    sample_model *sample = sample_mixed();
    gpuhal_device *device;
    gpuhal_model *model;
    assert_ok(gpuhal_device_open(rig.context, "gpu:0", &device));
    uint64_t id = reserve_on(&other, "gpu:0", REQUEST(.bytes = 64 * MIB - 1000));
    assert_no_room(gpuhal_model_load(device, SAMPLE_LOAD(sample, .flags = 0), &model),
                   "1000 (0.00 GiB) are available; the rest is reserved");
    assert_int_equal(gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_CREATE_BUFFER), 0);
    assert_ok(gpuhal_allocator_end_reservation(other.allocator, id));

    for (uint64_t bytes = 1000; bytes < 64 * MIB; bytes *= 50000) {
        id = reserve_on(&rig, "gpu:0", REQUEST(.bytes = bytes));
        assert_ok(gpuhal_model_load(device, SAMPLE_LOAD(sample, .flags = 0), &model));
        uint64_t loaded = stats_of(model).device_bytes;
        assert_int_equal(available_on(&rig, NULL), 64 * MIB - (loaded > bytes ? loaded : bytes));
        assert_int_equal(count_holders(&other, NULL), 1);
        gpuhal_model_release(model);
        assert_ok(gpuhal_allocator_end_reservation(rig.allocator, id));
    }
    gpuhal_device_release(device);
    sample_free(sample);
    allocator_rig_close(&rig);
    allocator_rig_close(&other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_gpus_fill_in_turn),
        cmocka_unit_test(mixed_devices_are_chosen_and_fallen_back_on),
        cmocka_unit_test(a_lost_device_is_passed_over),
        cmocka_unit_test(devices_that_share_memory_share_reservations),
        cmocka_unit_test(allocations_are_counted_once),
        cmocka_unit_test(a_buffer_is_charged_to_the_reservation_that_it_names),
        cmocka_unit_test(a_commit_reports_memory_taken_elsewhere),
        cmocka_unit_test(a_device_that_tells_no_free_memory_is_still_accounted),
        cmocka_unit_test(an_allocator_keeps_to_its_backend_and_headroom),
        cmocka_unit_test(mistakes_are_reported),
        cmocka_unit_test(a_request_waits_for_room),
        cmocka_unit_test(sixty_four_threads_never_overcommit),
        cmocka_unit_test(a_load_respects_others_and_is_charged_to_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
