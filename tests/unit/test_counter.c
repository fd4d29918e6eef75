#include "platform/clock.h"
#include "platform/counter.h"
#include "support/check.h"
#include "support/random.h"

enum { MILLISECOND = 1000000 };

static void a_counter_wait_can_time_out(void **state) {
    (void)state;
    ghal_counter counter;
    ghal_counter_init(&counter);
    ghal_counter_add(&counter, 2);
    ghal_spin_limits spin_limits = {1000, 1000};
    assert_false(ghal_counter_wait(&counter, 3, spin_limits, 0));
    assert_false(ghal_counter_wait(&counter, 3, spin_limits, MILLISECOND));
    assert_true(ghal_counter_wait(&counter, 2, spin_limits, 0));
    ghal_counter_destroy(&counter);
}

enum { CALLS = 50000 };

typedef struct roll_call {
    ghal_counter called;
    ghal_counter answered;
} roll_call;

static void *answer_each_call(void *user) {
    roll_call *roll = user;
    for (uint64_t call = 1; call <= CALLS; call++) {
        ghal_counter_wait(&roll->called, call, (ghal_spin_limits){0}, GPUHAL_FOREVER);
        ghal_counter_add(&roll->answered, 1);
    }
    return NULL;
}

/* The delays scatter the calls over the moment at which the other thread falls asleep. */
static void a_thread_that_is_falling_asleep_misses_no_addition(void **state) {
    (void)state;
    roll_call roll;
    ghal_counter_init(&roll.called);
    ghal_counter_init(&roll.answered);
    pthread_t sleeper;
    assert_ok(ghal_thread_start(&sleeper, answer_each_call, &roll));
    uint64_t missed = 0;
    for (uint64_t call = 1, seed = 1; call <= CALLS && !missed; call++) {
        for (uint64_t until = ghal_now() + random_below(&seed, 2000); ghal_now() < until;)
            continue;
        ghal_counter_add(&roll.called, 1);
        if (!ghal_counter_wait(&roll.answered, call, (ghal_spin_limits){.spinning = 50000},
                               UINT64_C(60000) * MILLISECOND))
            missed = call;
    }
    ghal_counter_add(&roll.called, CALLS);
    pthread_join(sleeper, NULL);
    ghal_counter_destroy(&roll.called);
    ghal_counter_destroy(&roll.answered);
    assert_int_equal(missed, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_wait_can_time_out),
        cmocka_unit_test(a_thread_that_is_falling_asleep_misses_no_addition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
