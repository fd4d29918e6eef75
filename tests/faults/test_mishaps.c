/* An engine whose device is lost, which frees in any order, or whose threads all load at once. */
#include "faults/journey.h"
#include "support/process.h"
#include "support/threads.h"

#include "platform/error.h"

typedef struct scene {
    meter host;
    gpuhal_context *context;
    gpuhal_mock *mock;
    journey_route routes[3];
    float expected[3][JOURNEY_VOCABULARY];
    uint64_t random;
} scene;

enum { ON_CPU, ON_MOCK, ON_BOTH, ROUTES };

static void open_context(scene *s) {
    assert_ok(journey_context(&s->host, scratch_path("ledger").text, &s->context, &s->mock));
}

static void close_context(scene *s) {
    assert_int_equal(gpuhal_mock_measure(s->mock, GPUHAL_MOCK_LIVE_OBJECTS), 0);
    gpuhal_context_release(s->context);
    assert_int_equal(s->host.live_bytes, 0);
}

static void open_scene(scene *s, const sample_model *sample) {
    *s = (scene){0};
    open_context(s);
    for (int i = 0; i < ROUTES; i++) {
        s->routes[i] = (journey_route){sample->path.text,
                                       i == ON_CPU ? "cpu:0" : "mock:0",
                                       i == ON_BOTH,
                                       {.thread_count = 2, .chunk_size = SMALL_CHUNK},
                                       metered_allocator(&s->host)};
        assert_ok(journey_make(s->context, &s->routes[i], &s->random, s->expected[i]));
    }
}

static gpuhal_status travel(const scene *s, int route, uint64_t random) {
    float logits[JOURNEY_VOCABULARY];
    GHAL_TRY(journey_make(s->context, &s->routes[route], &random, logits));
    GHAL_REQUIRE(logits_agree(s->expected[route], logits), "route %d's logits are wrong", route);
    return GPUHAL_OK;
}

static void a_device_can_be_lost_at_any_call(void **state) {
    scene s;
    open_scene(&s, *state);
    size_t losses = 0;
    for (uint64_t skip = 0, happened = 1; happened; skip++) {
        close_context(&s);
        open_context(&s);
        assert_ok(gpuhal_context_probe_backend(s.context, "mock"));
        assert_ok(gpuhal_mock_inject(s.mock, GPUHAL_DESC(gpuhal_mock_failure_desc, .skip = skip,
                                                         .status = GPUHAL_ERROR_DEVICE_LOST,
                                                         .message = "unplugged")));
        gpuhal_status status = travel(&s, ON_BOTH, skip);
        /* One that is lost before it is opened is listed as unusable. */
        if (status != GPUHAL_OK)
            assert_fails(status,
                         status == GPUHAL_ERROR_UNAVAILABLE ? status : GPUHAL_ERROR_DEVICE_LOST,
                         "unplugged");
        losses += status == GPUHAL_ERROR_DEVICE_LOST;
        happened = gpuhal_mock_measure(s.mock, GPUHAL_MOCK_INJECTED);
        assert_ok(travel(&s, ON_CPU, skip));
    }
    assert_true(losses > 50);
    close_context(&s);
}

static void everything_can_be_released_in_any_order(void **state) {
    scene s;
    open_scene(&s, *state);
    close_context(&s);
    process_resources before = process_snapshot();
    for (int round = 0; round < 90; round++) {
        journey j = {0};
        open_context(&s);
        assert_ok(journey_plan(&j, s.context, &s.routes[round % ROUTES]));
        assert_ok(journey_load(&j));
        assert_ok(journey_decode(&j));
        journey_end(&j, s.context, &s.random);
        assert_int_equal(s.host.live_bytes, 0);
    }
    assert_process_holds(before);
}

static gpuhal_status travel_each_route(void *user, uint32_t thread) {
    for (uint32_t round = 0; round < 3 * ROUTES; round++)
        GHAL_TRY(travel(user, (int)((thread + round) % ROUTES), thread * 100 + round));
    return GPUHAL_OK;
}

static void eight_threads_load_and_decode_at_once(void **state) {
    scene s;
    open_scene(&s, *state);
    close_context(&s); /* so that they race to start the backends and the pool too */
    open_context(&s);
    run_on_threads(8, travel_each_route, &s);
    close_context(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_can_be_lost_at_any_call),
        cmocka_unit_test(everything_can_be_released_in_any_order),
        cmocka_unit_test(eight_threads_load_and_decode_at_once),
    };
    return cmocka_run_group_tests(tests, journey_set_up, journey_tear_down);
}
