/* Plans, loads, decodes and frees over and over. Usage: test_soak [--device ID] [--cycles N] */
#include "faults/journey.h"
#include "support/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Drivers and malloc fill their pools during the warm-up, and then move within the slack. */
enum { WARM_UP = 20, SLACK = 4 << 20 };

static const char *device_id = "cpu:0";
#ifdef GHAL_SANITIZED /* which is slow, and sees a leak at its first cycle */
static unsigned long cycles = 100;
#else
static unsigned long cycles = 1000;
#endif

typedef struct soak {
    const sample_model *sample;
    meter host;
    gpuhal_context *context;
    gpuhal_device *device;
    uint64_t random;
    float expected[4][JOURNEY_VOCABULARY];
} soak;

typedef struct reading {
    process_resources process;
    size_t library_bytes;
    uint64_t device_free; /* zero unless the device has memory of its own, and tells of it */
} reading;

static void open_device(soak *s) {
    assert_ok(journey_context(&s->host, scratch_path("ledger").text, &s->context, NULL));
    assert_ok(gpuhal_device_open(s->context, device_id, &s->device));
}

static void close_device(soak *s) {
    gpuhal_device_release(s->device);
    gpuhal_context_release(s->context);
    assert_int_equal(s->host.live_bytes, 0);
}

static void run_cycle(soak *s, unsigned long cycle) {
    enum { WAYS = sizeof s->expected / sizeof *s->expected };
    static const gpuhal_load_desc ways[WAYS] = {
        {.layout = GPUHAL_LAYOUT_FILE},
        {.layout = GPUHAL_LAYOUT_OPTIMAL, .chunk_size = SMALL_CHUNK, .thread_count = 3},
        {.expansion = GPUHAL_EXPAND_F32, .expand_on = GPUHAL_EXPAND_ON_DEVICE},
        {.direct_io = GPUHAL_DIRECT_IO_ON},
    };
    journey_route route = {s->sample->path.text, gpuhal_device_get_info(s->device)->id,
                           .how = ways[cycle % WAYS],
                           .host_allocator = metered_allocator(&s->host)};
    float logits[JOURNEY_VOCABULARY];
    assert_ok(journey_make(s->context, &route, &s->random, logits));
    if (cycle < WAYS)
        memcpy(s->expected[cycle], logits, sizeof logits);
    assert_true(logits_agree(s->expected[cycle % WAYS], logits));
}

static reading take_reading(soak *s, const char *when) {
    reading r = {0};
    assert_ok(gpuhal_device_query_memory(s->device, &r.device_free));
    if (gpuhal_device_get_info(s->device)->kind != GPUHAL_DEVICE_DISCRETE ||
        r.device_free == GPUHAL_UNKNOWN)
        r.device_free = 0;
    r.library_bytes = s->host.live_bytes;
    r.process = process_snapshot();
    print_message("%s on %s: %zu threads, %zu descriptors, %zu KiB resident, %zu bytes held by the "
                  "library, %" PRIu64 " KiB free on a discrete GPU\n",
                  when, device_id, r.process.threads, r.process.descriptors,
                  r.process.resident_bytes >> 10, r.library_bytes, r.device_free >> 10);
    return r;
}

static void run_soak(const sample_model *sample, unsigned long count, bool reopens) {
    soak s = {.sample = sample};
    reading before = {0};
    open_device(&s);
    for (unsigned long cycle = 0; cycle < WARM_UP + count; cycle++) {
        if (cycle == WARM_UP)
            before = take_reading(&s, "warm");
        run_cycle(&s, cycle);
        if (reopens) {
            close_device(&s);
            open_device(&s);
        }
    }
    reading after = take_reading(&s, "done");
    assert_process_holds(before.process);
    assert_int_equal(after.library_bytes, before.library_bytes);
    assert_true(after.device_free + SLACK >= before.device_free);
#ifndef GHAL_SANITIZED /* which holds on to freed memory */
    assert_true(after.process.resident_bytes <= before.process.resident_bytes + SLACK);
#endif
    close_device(&s);
}

static void cycles_on_an_open_device_hold_steady(void **state) {
    run_soak(*state, cycles, false);
}

static void cycles_of_whole_contexts_hold_steady(void **state) {
    run_soak(*state, (cycles + 9) / 10, true);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i += 2) {
        char *end = NULL;
        if (argv[i + 1] && strcmp(argv[i], "--device") == 0)
            device_id = argv[i + 1];
        else if (!argv[i + 1] || strcmp(argv[i], "--cycles") != 0 || argv[i + 1][0] == '-' ||
                 !(cycles = strtoul(argv[i + 1], &end, 10)) || *end)
            return fputs("usage: test_soak [--device ID] [--cycles N]\n", stderr), 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycles_on_an_open_device_hold_steady),
        cmocka_unit_test(cycles_of_whole_contexts_hold_steady),
    };
    return cmocka_run_group_tests(tests, journey_set_up, journey_tear_down);
}
