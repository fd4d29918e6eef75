/* Runs every suite on every device; see main for the options. */
#include "conformance/op_portable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 192 };

static const struct {
    const char *name;
    uint32_t flags;
} mock_kinds[] = {
    {"mock", 0},
    {"mock_manual", GPUHAL_MOCK_MANUAL},
    {"mock_minimal", GPUHAL_MOCK_MINIMAL},
};
enum { MOCK_KINDS = sizeof mock_kinds / sizeof *mock_kinds };

typedef struct test_run {
    char name[MAX_NAME]; /* "cpu:0/queue/runs_in_order" */
    const conformance_test *test;
    fixture fixture;
    bool passed;
} test_run;

typedef struct session {
    gpuhal_context *context;
    gpuhal_mock *mocks[MOCK_KINDS];
    char **filters;
    int filter_count;
    portable_baseline *baseline;
    int passed;
    int failed;
    int skipped;
} session;

static conformance_suite *suites;

void conformance_add(conformance_suite *suite) {
    conformance_suite **link = &suites;
    while (*link && strcmp((*link)->name, suite->name) < 0)
        link = &(*link)->next;
    suite->next = *link;
    *link = suite;
}

static void run_on(fixture *f, const conformance_test *test) {
    begin_case("%s", test->name);
    f->random = 1;
    f->queue = fixture_queue(f);
    test->run(f);
    assert_ok(gpuhal_queue_finish(f->queue));
    fixture_clean_up(f);
}

static void perform_test(void **state) {
    test_run *run = *state;
    fixture *f = &run->fixture;
    if (f->baseline)
        run_on(&f->baseline->fixture, run->test);
    run_on(f, run->test);
    if (f->mock) {
        assert_int_equal(gpuhal_mock_measure(f->mock, GPUHAL_MOCK_LIVE_BUFFERS), 0);
        assert_int_equal(gpuhal_mock_measure(f->mock, GPUHAL_MOCK_LIVE_PINNED), 0);
        assert_int_equal(gpuhal_mock_measure(f->mock, GPUHAL_MOCK_LIVE_EVENTS), 0);
    }
    run->passed = true;
}

static int end_test(void **state) {
    fixture *f = &((test_run *)*state)->fixture;
    if (f->mock)
        gpuhal_mock_inject(f->mock, NULL);
    fixture_clean_up(f);
    if (f->baseline) {
        fixture_clean_up(&f->baseline->fixture);
        portable_baseline_forget(f->baseline);
    }
    return 0;
}

static bool is_wanted(const session *s, const char *name) {
    for (int i = 0; i < s->filter_count; i++)
        if (strstr(name, s->filters[i]))
            return true;
    return s->filter_count == 0;
}

static bool is_left_out(const char *name) {
    for (const char *words = getenv("GPUHAL_TEST_EXCEPT"); words && *words;) {
        char word[MAX_NAME];
        size_t length = strcspn(words, ",");
        snprintf(word, sizeof word, "%.*s", (int)length, words);
        if (length && strstr(name, word)) {
            printf("skipped: GPUHAL_TEST_EXCEPT names %s\n", word);
            return true;
        }
        words += length + (words[length] == ',');
    }
    return false;
}

/* A backend's own sweeps assert that its tuned kernels were chosen, so they have no baseline. */
static bool is_op_sweep(const conformance_suite *suite) {
    return suite->sweep && strncmp(suite->name, "op_", 3) == 0;
}

static void run_suite(session *s, const conformance_suite *suite, const fixture *f) {
    test_run *runs = calloc(suite->count, sizeof *runs);
    struct CMUnitTest *tests = calloc(suite->count, sizeof *tests);
    if (!runs || !tests)
        abort();
    int count = 0;
    for (size_t i = 0; i < suite->count; i++) {
        test_run *run = &runs[count];
        *run = (test_run){.test = &suite->tests[i], .fixture = *f};
        run->fixture.baseline = is_op_sweep(suite) ? s->baseline : NULL;
        snprintf(run->name, sizeof run->name, "%s/%s/%s", f->info->id, suite->name,
                 run->test->name);
        if (!is_wanted(s, run->name))
            continue;
        if (is_left_out(run->name))
            s->skipped++;
        else
            tests[count++] = (struct CMUnitTest){run->name, perform_test, NULL, end_test, run};
    }
    if (count && suite->sweep && f->mock_flags) {
        printf("skipped: %s is a sweep, and runs on the plain mock\n", suite->name);
        s->skipped += count;
        count = 0;
    }
    int failed = count ? _cmocka_run_group_tests(suite->name, tests, (size_t)count, NULL, NULL) : 0;
    int passed = 0;
    for (int i = 0; i < count; i++)
        passed += runs[i].passed;
    s->passed += passed;
    s->failed += failed;
    s->skipped += count - passed - failed;
    free(tests);
    free(runs);
}

static void run_device(session *s, const char *id) {
    fixture f = {.context = s->context};
    if (gpuhal_device_open(s->context, id, &f.device) != GPUHAL_OK) {
        fprintf(stderr, "%s\n", gpuhal_last_error());
        s->failed++;
        return;
    }
    f.info = gpuhal_device_get_info(f.device);
    for (int i = 0; i < MOCK_KINDS; i++) {
        if (strcmp(f.info->backend, mock_kinds[i].name) == 0) {
            f.mock = s->mocks[i];
            f.mock_flags = mock_kinds[i].flags;
        }
    }
    printf("== %s: %s\n", f.info->id, f.info->name);
    for (const conformance_suite *suite = suites; suite; suite = suite->next)
        run_suite(s, suite, &f);
    gpuhal_device_release(f.device);
}

/* CTest names the backends whose software devices have tests of their own. */
static bool is_tested_elsewhere(const char *backend) {
    const char *backends = getenv("GPUHAL_TEST_NO_SOFTWARE");
    return backends && strstr(backends, backend);
}

static gpuhal_status run_all_devices(session *s) {
    const char *backend;
    for (uint32_t i = 0; (backend = gpuhal_context_backend_name(s->context, i)); i++)
        if (gpuhal_context_probe_backend(s->context, backend) != GPUHAL_OK)
            printf("skipped: %s\n", gpuhal_last_error());
    gpuhal_device_list *list;
    gpuhal_status status =
        gpuhal_device_list_create(s->context, NULL, GPUHAL_DEVICE_LIST_ALL, &list);
    const gpuhal_device_info *info;
    for (uint32_t i = 0; (info = gpuhal_device_list_at(list, i)); i++) {
        if (info->kind == GPUHAL_DEVICE_SOFTWARE && is_tested_elsewhere(info->backend))
            continue;
        if (info->usable)
            run_device(s, info->id);
        else
            printf("skipped: %s is not usable: %s\n", info->id, info->note);
    }
    gpuhal_device_list_release(list);
    return status;
}

static gpuhal_status run_against_portable(session *s, const char *device) {
    portable_baseline baseline;
    gpuhal_status status = portable_baseline_open(&baseline, device);
    if (status == GPUHAL_OK) {
        s->baseline = &baseline;
        run_device(s, device);
        s->baseline = NULL;
        s->failed += !portable_baseline_report(&baseline);
    }
    portable_baseline_close(&baseline);
    return status;
}

static gpuhal_status run_session(session *s, const char *device, bool against_portable) {
    gpuhal_status status = gpuhal_context_create(NULL, &s->context);
    for (int i = 0; i < MOCK_KINDS && status == GPUHAL_OK; i++)
        status = gpuhal_mock_register(
            s->context,
            GPUHAL_DESC(gpuhal_mock_desc, .name = mock_kinds[i].name, .flags = mock_kinds[i].flags),
            &s->mocks[i]);
    if (status != GPUHAL_OK)
        return status;
    if (!device)
        return run_all_devices(s);
    if (against_portable)
        return run_against_portable(s, device);
    run_device(s, device);
    return GPUHAL_OK;
}

int main(int argc, char **argv) {
    session s = {.filters = argv};
    const char *device = NULL;
    bool against_portable = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--device") == 0 && i + 1 < argc) {
            device = argv[++i];
        } else if (strcmp(argv[i], "--against-portable") == 0 && device) {
            against_portable = true;
        } else if (argv[i][0] != '-') {
            s.filters[s.filter_count++] = argv[i];
        } else {
            fputs("usage: conformance [--device ID [--against-portable]] [FILTER...]\n"
                  "Runs the tests whose device/suite/name holds a FILTER, or all of them.\n"
                  "--against-portable also compares the ops' results with the portable kernels'.\n"
                  "GPUHAL_TEST_EXCEPT=FILTER,... skips some of those.\n"
                  "The mocks are mock, mock_manual and mock_minimal.\n",
                  stderr);
            return 2;
        }
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (run_session(&s, device, against_portable) != GPUHAL_OK) {
        fprintf(stderr, "%s\n", gpuhal_last_error());
        s.failed++;
    }
    gpuhal_context_release(s.context);
    printf("%d passed, %d failed, %d skipped\n", s.passed, s.failed, s.skipped);
    return s.failed || s.passed + s.skipped == 0;
}
