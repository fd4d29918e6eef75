/* gpuhal-bench dispatch: what the core adds to a backend's call, and what a real dispatch costs. */
#include "data.h"
#include "gpu_code.h"
#include "idle_backend.h"
#include "table.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { BINDINGS = 3, IDLE_CALLS = 100000, DEVICE_CALLS = 1000, LIST_LENGTH = 100 };

static const table_column table_columns[] = {
    {"case", "case", -36},
    {"nanoseconds", "ns", 9, "%.1f"},
    {"allocations", "allocations", 11, "%.0f"},
    {0},
};

/* Each kernel adds one to its first binding. */
static const char count_ptx[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".visible .entry count(.param .u64 counter, .param .u64 a, .param .u64 b,\n"
    "                      .param .align 8 .b8 scalars[32]) {\n"
    "  .reg .b64 at;\n"
    "  ld.param.u64 at, [counter];\n"
    "  red.add.u64 [at], 1;\n"
    "  ret;\n"
    "}\n";

static const char count_hip[] =
    "extern \"C\" __global__ void count(unsigned long long *counter) { ++*counter; }";

static void count_on_host(const gpuhal_host_call *call) {
    ++*(uint64_t *)call->bindings[0];
}

typedef struct subject {
    session session;
    idle_backend *idle; /* NULL on a real device */
    gpuhal_binding bindings[BINDINGS];
    uint64_t scalars[4];
    gpuhal_dispatch_desc dispatch;
    uint64_t queued; /* kernels, to check against the number that ran */
} subject;

typedef gpuhal_status (*call_function)(subject *u);

typedef struct cost {
    double queueing; /* seconds a call */
    double finished; /* the same, with the wait for the last to end */
    double allocations;
} cost;

static atomic_ullong allocation_count;

static void *counting_allocate(void *user, size_t size, size_t alignment) {
    (void)user;
    allocation_count++;
    alignment = alignment < sizeof(void *) ? sizeof(void *) : alignment;
    return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void counting_release(void *user, void *memory) {
    (void)user;
    free(memory);
}

static gpuhal_status open_subject(subject *u, const session_options *options) {
    gpuhal_context *context;
    gpuhal_device *device = NULL;
    CLI_TRY(
        gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = options->threads,
                                          .host_allocator = {counting_allocate, counting_release}),
                              &context));
    gpuhal_status status = u->idle ? idle_backend_register(context, u->idle) : GPUHAL_OK;
    if (status == GPUHAL_OK)
        status = gpuhal_device_open(context, u->idle ? "idle:0" : options->device, &device);
    gpuhal_context_release(context);
    return status == GPUHAL_OK ? session_adopt(&u->session, options, device) : status;
}

static gpuhal_status prepare(subject *u, const session_options *options) {
    session *s = &u->session;
    CLI_TRY(open_subject(u, options));
    CLI_TRY(session_reset(s));
    for (int i = 0; i < BINDINGS; i++) {
        u->bindings[i].access = i ? GPUHAL_ACCESS_READ : GPUHAL_ACCESS_READ_WRITE;
        CLI_TRY(session_upload(s, u->scalars, sizeof u->scalars, 1, &u->bindings[i].buffer));
    }
    u->dispatch = *GPUHAL_DESC(gpuhal_dispatch_desc, .global_size = {1}, .binding_count = BINDINGS,
                               .bindings = u->bindings, .scalar_size = sizeof u->scalars,
                               .scalars = u->scalars);
    gpuhal_kernel_desc *desc =
        GPUHAL_DESC(gpuhal_kernel_desc, .function = count_on_host, .entry = "count",
                    .binding_count = BINDINGS, .scalar_size = sizeof u->scalars, .local_size = {1});
    if (!gpu_code_choose(s->device, &(gpu_code){.ptx = count_ptx, .hip = count_hip}, desc))
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED,
                           "dispatch is measured on the CPU, CUDA and HIP only");
    CLI_TRY(session_kernel(s, desc, &u->dispatch.kernel));
    for (int i = 0; i < LIST_LENGTH; i++)
        CLI_TRY(gpuhal_queue_dispatch(gpuhal_command_list_recorder(s->list), &u->dispatch));
    return gpuhal_command_list_seal(s->list);
}

static gpuhal_status call_slot(subject *u) {
    static const gpuhal_command command = {.kind = GPUHAL_COMMAND_DISPATCH};
    u->queued++;
    return idle_queue_slots.run(u->idle, &command);
}

static gpuhal_status call_dispatch(subject *u) {
    u->queued++;
    return gpuhal_queue_dispatch(u->session.queue, &u->dispatch);
}

static gpuhal_status call_submit(subject *u) {
    u->queued += LIST_LENGTH;
    return gpuhal_queue_submit(u->session.queue, u->session.list);
}

/* The first round is the warm-up. */
static gpuhal_status measure(subject *u, call_function call, int calls, cost *result) {
    uint32_t repeats = u->session.options.repeats;
    double *queueing = session_allocate(&u->session, repeats + UINT64_C(1), sizeof(double));
    double *finished = session_allocate(&u->session, repeats + UINT64_C(1), sizeof(double));
    if (!queueing || !finished)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    for (uint64_t round = 0; round <= repeats; round++) {
        if (round == 1)
            allocation_count = 0;
        double start = cli_now();
        for (int i = 0; i < calls; i++)
            CLI_TRY(call(u));
        queueing[round] = (cli_now() - start) / calls;
        CLI_TRY(gpuhal_queue_finish(u->session.queue));
        finished[round] = (cli_now() - start) / calls;
    }
    *result = (cost){cli_median(queueing + 1, repeats), cli_median(finished + 1, repeats),
                     (double)allocation_count};
    return GPUHAL_OK;
}

static gpuhal_status check_count(const subject *u, uint64_t ran) {
    if (ran == u->queued)
        return GPUHAL_OK;
    return gpuhal_fail(GPUHAL_ERROR_BACKEND, "%llu kernels ran, not %llu", (unsigned long long)ran,
                       (unsigned long long)u->queued);
}

static void report(table *t, const char *name, double seconds, double allocations) {
    table_row(t, (table_cell[]){{.text = name}, {seconds * 1e9}, {allocations}});
}

static gpuhal_status measure_core(subject *u, table *t) {
    cost direct;
    cost through;
    u->idle->commands = 0;
    CLI_TRY(measure(u, call_slot, IDLE_CALLS, &direct));
    CLI_TRY(measure(u, call_dispatch, IDLE_CALLS, &through));
    CLI_TRY(check_count(u, u->idle->commands));
    report(t, "idle backend: its own call", direct.finished, direct.allocations);
    report(t, "idle backend: through the core", through.finished, through.allocations);
    report(t, "added by the core", through.finished - direct.finished, through.allocations);
    return GPUHAL_OK;
}

static gpuhal_status measure_device(subject *u, table *t) {
    cost single;
    cost batch;
    cost list;
    CLI_TRY(measure(u, call_dispatch, DEVICE_CALLS, &batch));
    CLI_TRY(measure(u, call_dispatch, 1, &single));
    CLI_TRY(measure(u, call_submit, DEVICE_CALLS / LIST_LENGTH, &list));
    const uint64_t *ran = session_download(&u->session, u->bindings[0].buffer);
    if (!ran)
        return GPUHAL_ERROR_BACKEND;
    CLI_TRY(check_count(u, *ran));
    report(t, "dispatch: to queue one", batch.queueing, batch.allocations);
    report(t, "dispatch: each of many, finished", batch.finished, NAN);
    report(t, "dispatch: one alone, finished", single.finished, single.allocations);
    report(t, "list of 100: to submit it", list.queueing, list.allocations);
    report(t, "list of 100: each kernel, finished", list.finished / LIST_LENGTH, NAN);
    return GPUHAL_OK;
}

static gpuhal_status measure_both(subject *core, subject *real, const session_options *options) {
    CLI_TRY(prepare(core, options));
    CLI_TRY(prepare(real, options));
    table t = {table_columns, options->json};
    table_begin(&t, real->session.device, 0);
    gpuhal_status status = measure_core(core, &t);
    if (status == GPUHAL_OK)
        status = measure_device(real, &t);
    table_end(&t, status);
    return status;
}

int bench_dispatch(int argc, char **argv) {
    session_options options = SESSION_DEFAULTS;
    cli_parse("gpuhal-bench dispatch", (cli_option[]){SESSION_OPTIONS(options), {0}}, argc, argv);
    idle_backend idle = {0};
    subject core = {.idle = &idle};
    subject real = {0};
    int exit_status = cli_report(measure_both(&core, &real, &options));
    session_close(&core.session);
    session_close(&real.session);
    return exit_status;
}
