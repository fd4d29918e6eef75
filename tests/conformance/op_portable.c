#include "conformance/op_portable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct kept_result {
    struct kept_result *next;
    uint64_t count;
    double values[];
};

gpuhal_status portable_twin_open(portable_twin *twin, const char *id) {
    *twin = (portable_twin){.fixture.twin = twin};
    fixture *f = &twin->fixture;
    setenv("GPUHAL_KERNELS", "portable", 1);
    gpuhal_status status = gpuhal_context_create(NULL, &f->context);
    unsetenv("GPUHAL_KERNELS");
    if (status == GPUHAL_OK)
        status = gpuhal_device_open(f->context, id, &f->device);
    f->info = status == GPUHAL_OK ? gpuhal_device_get_info(f->device) : NULL;
    return status;
}

void portable_twin_close(portable_twin *twin) {
    gpuhal_device_release(twin->fixture.device);
    gpuhal_context_release(twin->fixture.context);
}

static struct kept_result *take_oldest(portable_twin *twin) {
    struct kept_result *result = twin->oldest;
    twin->oldest = result->next;
    return result;
}

void portable_twin_forget(portable_twin *twin) {
    while (twin->oldest)
        free(take_oldest(twin));
}

static bool ran_a_tuned_kernel(void) {
    return noted_kernels()[0] && strstr(noted_kernels(), "portable_") != noted_kernels();
}

static void keep(portable_twin *twin, const tensor *t) {
    if (ran_a_tuned_kernel())
        fail_case("the twin's tuned kernels are not off");
    struct kept_result *result = malloc(sizeof *result + t->count * sizeof *result->values);
    if (!result)
        abort();
    *result = (struct kept_result){.count = t->count};
    for (uint64_t i = 0; i < t->count; i++)
        result->values[i] = tensor_get(t, i);
    *(twin->oldest ? &twin->newest->next : &twin->oldest) = result;
    twin->newest = result;
}

static void count_result(portable_twin *twin) {
    const char *expected = getenv("GPUHAL_TEST_EXPECTED_ISA");
    const char *kernel = strstr(noted_kernels(), "cpu_matmul_");
    twin->tuned_results += ran_a_tuned_kernel();
    if (!expected || !kernel)
        return;
    if (!strstr(kernel, expected))
        fail_case("the kernel is not %s's", expected);
    twin->met_expected_isa = true;
}

bool portable_twin_report(const portable_twin *twin) {
    const char *expected = getenv("GPUHAL_TEST_EXPECTED_ISA");
    printf("%d results of tuned kernels were compared with the portable kernels'\n",
           twin->tuned_results);
    if (expected && !twin->met_expected_isa) {
        printf("but none was of %s's matmul\n", expected);
        return false;
    }
    return twin->tuned_results > 0;
}

const double *portable_twin_exchange(portable_twin *twin, const tensor *t) {
    if (t->fixture == &twin->fixture) {
        keep(twin, t);
        return NULL;
    }
    if (!twin->oldest || twin->oldest->count != t->count) {
        fail_case("the twin ran other cases");
        return NULL;
    }
    count_result(twin);
    const struct kept_result *result = fixture_defer(t->fixture, free, take_oldest(twin));
    return result->values;
}
