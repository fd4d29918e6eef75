#include "conformance/op_portable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct kept_result {
    struct kept_result *next;
    uint64_t count;
    double values[];
};

gpuhal_status portable_baseline_open(portable_baseline *baseline, const char *id) {
    *baseline = (portable_baseline){.fixture.baseline = baseline};
    fixture *f = &baseline->fixture;
    setenv("GPUHAL_KERNELS", "portable", 1);
    gpuhal_status status = gpuhal_context_create(NULL, &f->context);
    unsetenv("GPUHAL_KERNELS");
    if (status == GPUHAL_OK)
        status = gpuhal_device_open(f->context, id, &f->device);
    f->info = status == GPUHAL_OK ? gpuhal_device_get_info(f->device) : NULL;
    return status;
}

void portable_baseline_close(portable_baseline *baseline) {
    gpuhal_device_release(baseline->fixture.device);
    gpuhal_context_release(baseline->fixture.context);
}

static struct kept_result *take_oldest(portable_baseline *baseline) {
    struct kept_result *result = baseline->oldest;
    baseline->oldest = result->next;
    return result;
}

void portable_baseline_forget(portable_baseline *baseline) {
    while (baseline->oldest)
        free(take_oldest(baseline));
}

static bool ran_a_tuned_kernel(void) {
    return noted_kernels()[0] && strstr(noted_kernels(), "portable_") != noted_kernels();
}

static void keep(portable_baseline *baseline, const tensor *t) {
    if (ran_a_tuned_kernel())
        fail_case("the baseline's tuned kernels are not off");
    struct kept_result *result = malloc(sizeof *result + t->count * sizeof *result->values);
    if (!result)
        abort();
    *result = (struct kept_result){.count = t->count};
    for (uint64_t i = 0; i < t->count; i++)
        result->values[i] = tensor_get(t, i);
    *(baseline->oldest ? &baseline->newest->next : &baseline->oldest) = result;
    baseline->newest = result;
}

static void count_result(portable_baseline *baseline) {
    const char *expected = getenv("GPUHAL_TEST_EXPECTED_ISA");
    const char *kernel = strstr(noted_kernels(), "cpu_matmul_");
    baseline->tuned_results += ran_a_tuned_kernel();
    if (!expected || !kernel)
        return;
    if (!strstr(kernel, expected))
        fail_case("the kernel is not %s's", expected);
    baseline->met_expected_isa = true;
}

bool portable_baseline_report(const portable_baseline *baseline) {
    const char *expected = getenv("GPUHAL_TEST_EXPECTED_ISA");
    printf("%d results of tuned kernels were compared with the portable kernels'\n",
           baseline->tuned_results);
    if (expected && !baseline->met_expected_isa) {
        printf("but none was of %s's matmul\n", expected);
        return false;
    }
    return baseline->tuned_results > 0;
}

const double *portable_baseline_exchange(portable_baseline *baseline, const tensor *t) {
    if (t->fixture == &baseline->fixture) {
        keep(baseline, t);
        return NULL;
    }
    if (!baseline->oldest || baseline->oldest->count != t->count) {
        fail_case("the baseline ran other cases");
        return NULL;
    }
    count_result(baseline);
    const struct kept_result *result = fixture_defer(t->fixture, free, take_oldest(baseline));
    return result->values;
}
