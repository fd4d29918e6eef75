/* That the CPU's threads rest. */
#include "platform/clock.h"
#include "support/cpu_threads.h"

#ifdef __linux__

#include <time.h>

static uint64_t processor_time(const cpu_threads *self) {
    uint64_t total = 0;
    for (int i = 0; i < 2; i++) {
        clockid_t clock;
        struct timespec used;
        assert_int_equal(pthread_getcpuclockid(self->threads[i].thread, &clock), 0);
        assert_int_equal(clock_gettime(clock, &used), 0);
        total += (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
    }
    return total;
}

static void idle_threads_come_to_a_full_stop(void **state) {
    (void)state;
    cpu_threads seen = {0};
    meet(&seen);
    bool stopped = false;
    for (int look = 0; look < 100 && !stopped; look++) {
        const uint64_t before = processor_time(&seen);
        ghal_sleep(200000000);
        stopped = processor_time(&seen) == before;
    }
    gpuhal_queue_release(seen.queue);
    assert_true(stopped);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_threads_come_to_a_full_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) {
    print_message("skipped: threads are inspected through Linux's calls\n");
    return 0;
}

#endif
