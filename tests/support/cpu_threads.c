#include "support/cpu_threads.h"

#ifdef __linux__

static void introduce(const gpuhal_host_call *call) {
    cpu_threads *self = call->user;
    cpu_thread *own = &self->threads[call->begin[0]];
    ghal_counter_add(&self->arrived, 1);
    ghal_counter_wait(&self->arrived, 2, (ghal_spin_limits){0}, UINT64_C(60000000000));
    own->thread = pthread_self();
    sched_getaffinity(0, sizeof own->mask, &own->mask);
}

gpuhal_device *open_cpu(void) {
    gpuhal_context *context;
    gpuhal_device *cpu;
    assert_ok(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 2), &context));
    assert_ok(gpuhal_device_open(context, "cpu", &cpu));
    gpuhal_context_release(context);
    return cpu;
}

void meet(cpu_threads *self) {
    gpuhal_device *cpu = open_cpu();
    gpuhal_kernel *kernel;
    ghal_counter_init(&self->arrived);
    assert_ok(gpuhal_queue_create(cpu, NULL, &self->queue));
    assert_ok(
        gpuhal_kernel_create(cpu,
                             GPUHAL_DESC(gpuhal_kernel_desc, .language = GPUHAL_LANGUAGE_HOST,
                                         .function = introduce, .user = self, .local_size = {1}),
                             &kernel));
    assert_ok(gpuhal_queue_dispatch(self->queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel,
                                                             .global_size = {2, 1, 1})));
    assert_ok(gpuhal_queue_finish(self->queue));
    assert_false(pthread_equal(self->threads[0].thread, self->threads[1].thread));
    gpuhal_kernel_release(kernel);
    gpuhal_device_release(cpu);
    ghal_counter_destroy(&self->arrived);
}

#endif
