/* The host's signal handlers, masks, alternate stack and environment, as drivers start and work. */
#include "host/child.h"
#include "platform/clock.h"
#include "support/process.h"
#include "support/sample_model.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct host_state {
    void (*handlers[NSIG])(int);
    bool blocked[NSIG];
    void *alternate_stack;
    char environment[1 << 17];
} host_state;

static host_state before;
static atomic_int hosts_thread; /* its id, once there is one beside the first */

static void look(host_state *state) {
    memset(state, 0, sizeof *state);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&mask, number) == 1;
    }
    stack_t stack;
    sigaltstack(NULL, &stack);
    state->alternate_stack = stack.ss_flags & SS_DISABLE ? NULL : stack.ss_sp;
    size_t used = 0;
    for (char **entry = environ; *entry && used < sizeof state->environment; entry++)
        used += (size_t)snprintf(state->environment + used, sizeof state->environment - used,
                                 "%s\n", *entry);
}

static void expect_thread_takes_no_signal(const char *thread) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGUSR1, SIGALRM, SIGTERM, SIGCHLD};
    char line[300];
    snprintf(line, sizeof line, "/proc/self/task/%s/status", thread);
    FILE *status = fopen(line, "r");
    unsigned long long blocked = ~0ull; /* it may have ended */
    bool alive = false;
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, "Threads:", 8) == 0)
            alive = strtol(line + 8, NULL, 10) > 0;
        if (alive && strncmp(line, "SigBlk:", 7) == 0)
            blocked = strtoull(line + 7, NULL, 16);
    }
    if (status)
        fclose(status);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        EXPECT(blocked >> (numbers[i] - 1) & 1);
}

static void expect_host_as_before(void) {
    static host_state now;
    look(&now);
    EXPECT(memcmp(now.handlers, before.handlers, sizeof now.handlers) == 0);
    EXPECT(memcmp(now.blocked, before.blocked, sizeof now.blocked) == 0);
    EXPECT(now.alternate_stack == before.alternate_stack);
    EXPECT(strcmp(now.environment, before.environment) == 0);
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id && id != getpid() && id != hosts_thread)
            expect_thread_takes_no_signal(entry->d_name);
    }
    if (threads)
        closedir(threads);
}

static void hosts_handler(int number) {
    (void)number;
}

static void be_a_server(void) {
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &own, NULL);
    signal(SIGTERM, hosts_handler);
    signal(SIGHUP, SIG_IGN);
    look(&before);
}

typedef struct rig {
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_buffer *buffer;
} rig;

static rig equip(gpuhal_device *device) {
    rig r = {device};
    EXPECT_OK(gpuhal_queue_create(device, NULL, &r.queue));
    EXPECT_OK(
        gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 256), &r.buffer));
    EXPECT_OK(gpuhal_queue_fill(r.queue, r.buffer, 0, 0, 256));
    return r;
}

static void close_rig(rig r) {
    gpuhal_buffer_release(r.buffer);
    gpuhal_queue_release(r.queue);
    gpuhal_device_release(r.device);
}

/* Each process's source is its own, so that no cache spares the compiler. */
static gpuhal_kernel *run_opencl(rig r, const char *operation) {
    char code[128];
    snprintf(code, sizeof code, "kernel void f(global int *a) { a[0] = %d %s a[1]; a[2] = 7; }",
             (int)getpid(), operation);
    gpuhal_kernel *kernel;
    EXPECT_OK(gpuhal_kernel_create(r.device,
                                   GPUHAL_DESC(gpuhal_kernel_desc,
                                               .language = GPUHAL_LANGUAGE_OPENCL_C, .code = code,
                                               .entry = "f", .binding_count = 1, .local_size = {1}),
                                   &kernel));
    EXPECT_OK(gpuhal_queue_dispatch(r.queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel,
                                                         .global_size = {1}, .binding_count = 1,
                                                         .bindings = &(gpuhal_binding){r.buffer})));
    int32_t last = 0;
    EXPECT_OK(gpuhal_queue_read(r.queue, &last, r.buffer, 8, sizeof last));
    EXPECT_OK(gpuhal_queue_finish(r.queue));
    EXPECT(last == 7);
    return kernel;
}

static void work_on(gpuhal_device *device) {
    expect_host_as_before();
    rig r = equip(device);
    gpuhal_view view = gpuhal_view_1d(r.buffer, 0, GPUHAL_TYPE_F32, 8);
    gpuhal_kernel *kernel = NULL;
    if (gpuhal_device_get_info(device)->dialect == GPUHAL_DIALECT_OPENCL)
        kernel = run_opencl(r, "+");
    EXPECT_OK(gpuhal_op_softmax(r.queue,
                                GPUHAL_DESC(gpuhal_softmax_desc, .input = view, .output = view)));
    EXPECT_OK(gpuhal_queue_finish(r.queue));
    expect_host_as_before();
    gpuhal_kernel_release(kernel);
    close_rig(r);
    expect_host_as_before();
}

static void the_host_is_as_it_was(const char *id) {
    be_a_server();
    work_on(child_open(NULL, id));
}

/* Without its own handler, PoCL leaves LLVM to install the others at the first build. */
static void a_first_build_changes_nothing(const char *id) {
    setenv("POCL_SIGFPE_HANDLER", "0", true);
    setenv("HWLOC_PLUGINS_PATH", "/the/hosts/own", true);
    the_host_is_as_it_was(id);
}

static void listing_all_changes_nothing(const char *id) {
    (void)id;
    be_a_server();
    gpuhal_context *context;
    gpuhal_device_list *list;
    EXPECT_OK(gpuhal_context_create(NULL, &context));
    EXPECT_OK(gpuhal_device_list_create(context, NULL, GPUHAL_DEVICE_LIST_ALL, &list));
    expect_host_as_before();
    gpuhal_device_list_release(list);
    gpuhal_context_release(context);
}

static void the_defaults_start_neither_pocl_nor_wgpu(const char *id) {
    if (access("/etc/OpenCL/vendors/pocl.icd", F_OK) == 0)
        setenv("OCL_ICD_VENDORS", "pocl.icd", true);
    gpuhal_device *device = child_open(NULL, id);
    gpuhal_context *context = gpuhal_device_context(device);
    gpuhal_allocator *allocator;
    gpuhal_device_list *list;
    gpuhal_reservation held = {.struct_size = sizeof held};
    EXPECT_OK(gpuhal_device_list_create(context, NULL, 0, &list));
    EXPECT_OK(gpuhal_allocator_create(context, NULL, &allocator));
    EXPECT_OK(gpuhal_allocator_default_backend(allocator, &(const char *){0}));
    EXPECT_OK(gpuhal_allocator_reserve(allocator, GPUHAL_DESC(gpuhal_reservation_desc, .bytes = 1),
                                       &held));
    EXPECT(!process_maps("libwgpu_native"));
    EXPECT(!process_maps("libpocl-devices"));
    gpuhal_allocator_release(allocator);
    gpuhal_device_list_release(list);
    gpuhal_device_release(device);
}

/* ---- The host's other threads ---- */

static void (*_Atomic errand)(void);

static void *run_errands(void *unused) {
    hosts_thread = gettid();
    for (;; ghal_sleep(100000))
        if (errand) {
            errand();
            errand = NULL;
        }
    return unused;
}

static void change_the_host(void) {
    signal(SIGUSR1, hosts_handler);
    signal(SIGPIPE, SIG_IGN);
    setenv("SET_BY_ANOTHER_THREAD", "1", true);
}

static void *allocate(size_t size, size_t alignment) {
    void *memory = NULL;
    return posix_memalign(&memory, alignment < 16 ? 16 : alignment, size) == 0 ? memory : NULL;
}

/* Signals are blocked during a driver's call, so that is when another thread acts. */
static void *allocate_and_interfere(void *done, size_t size, size_t alignment) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    if (sigismember(&mask, SIGINT) && !atomic_exchange((atomic_bool *)done, true))
        for (errand = change_the_host; errand;)
            ghal_sleep(100000);
    return allocate(size, alignment);
}

static void release_memory(void *user, void *memory) {
    (void)user;
    free(memory);
}

static void another_threads_changes_stay(const char *id) {
    static atomic_bool done;
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, run_errands, NULL) == 0);
    be_a_server();
    before.handlers[SIGPIPE] = SIG_IGN;
    before.handlers[SIGUSR1] = hosts_handler;
    size_t used = strlen(before.environment);
    snprintf(before.environment + used, sizeof before.environment - used,
             "SET_BY_ANOTHER_THREAD=1\n");
    while (!hosts_thread)
        ghal_sleep(100000);
    work_on(child_open(GPUHAL_DESC(gpuhal_context_desc, .host_allocator = {allocate_and_interfere,
                                                                           release_memory, &done}),
                       id));
}

/* ---- Division ---- */

static void a_kernel_may_divide_by_zero(const char *id) {
    be_a_server();
    rig r = equip(child_open(NULL, id));
    gpuhal_kernel_release(run_opencl(r, "/"));
    expect_host_as_before();
    close_rig(r);
}

static volatile sig_atomic_t host_divides;

static void succeed_if_on_the_host(int number) {
    (void)number;
    _exit(!host_divides);
}

static void the_hosts_division_still_traps(const char *id) {
#ifndef __x86_64__
    child_skip("only x86 traps an integer division by zero");
#endif
    static volatile int dividend = 2, divisor;
    signal(SIGFPE, succeed_if_on_the_host);
    run_opencl(equip(child_open(NULL, id)), "%");
    host_divides = true;
    EXPECT(dividend / divisor == 1); /* NOLINT(clang-analyzer-core.DivideZero): it never returns */
}

/* ---- A driver that takes long ---- */

static void *interrupt_and_linger(void *user, size_t size, size_t alignment) {
    (void)user;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    if (sigismember(&mask, SIGINT)) {
        kill(getpid(), SIGINT);
        ghal_sleep(UINT64_C(100000000000));
        _exit(1);
    }
    return allocate(size, alignment);
}

static void open_slowly(const char *id) {
    signal(SIGINT, SIG_DFL);
    child_open(
        GPUHAL_DESC(gpuhal_context_desc, .host_allocator = {interrupt_and_linger, release_memory}),
        id);
}

static void an_unhandled_signal_ends_a_slow_driver(const char *id) {
    int status = child_fork(open_slowly, id);
    gpuhal_device_release(child_open(NULL, id)); /* or skips, as the child did */
    EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
}

/* ---- Drivers' caches under `ulimit -f` ---- */

static sample_model *sample;
static rlim_t file_size_limit;

static void work_with_cold_caches(const char *id) {
    test_path cache = scratch_path("cache-%d", (int)getpid());
    EXPECT(mkdir(cache.text, 0700) == 0);
    setenv("XDG_CACHE_HOME", cache.text, true);
    unsetenv("MESA_SHADER_CACHE_DIR");
    unsetenv("MESA_SHADER_CACHE_DISABLE");
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_size_limit, file_size_limit}) == 0);
    rig r = equip(child_open(NULL, id));
    gpuhal_model *model;
    EXPECT_OK(gpuhal_model_load(r.device, SAMPLE_LOAD(sample), &model));
    gpuhal_model_release(model);
    gpuhal_view view = gpuhal_view_1d(r.buffer, 0, GPUHAL_TYPE_F32, 8);
    gpuhal_status status =
        gpuhal_op_softmax(r.queue, GPUHAL_DESC(gpuhal_softmax_desc, .input = view, .output = view));
    if (strcmp(id, "opencl:0") == 0) {
        EXPECT(status == GPUHAL_ERROR_LIMIT && strstr(gpuhal_last_error(), "ulimit -f"));
    } else {
        float first = 0;
        EXPECT_OK(status);
        EXPECT_OK(gpuhal_queue_read(r.queue, &first, r.buffer, 0, sizeof first));
        EXPECT_OK(gpuhal_queue_finish(r.queue));
        EXPECT(first == 0.125f);
    }
    close_rig(r);
}

static void work_under_a_file_size_limit(const char *id, rlim_t limit) {
    file_size_limit = limit;
    int status = child_fork(work_with_cold_caches, id);
    gpuhal_device_release(child_open(NULL, id)); /* or skips, as the child did */
    EXPECT(status == 0);
}

static void no_file_may_be_written(const char *id) {
    work_under_a_file_size_limit(id, 0);
}

static void only_small_files_may_be_written(const char *id) {
    work_under_a_file_size_limit(id, 100 << 10);
}

static int save_sample(void **state) {
    (void)state;
    sample = sample_mixed();
    return 0;
}

static int free_sample(void **state) {
    (void)state;
    sample_free(sample);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHILD_TEST(the_host_is_as_it_was, "default", NULL),
        ON_DEVICE(the_host_is_as_it_was, "cpu"),
        ON_DRIVERS(the_host_is_as_it_was),
        ON_DEVICE(a_first_build_changes_nothing, "opencl:0"),
        CHILD_TEST(listing_all_changes_nothing, "all", NULL),
        CHILD_TEST(the_defaults_start_neither_pocl_nor_wgpu, "default", NULL),
        ON_DRIVERS(another_threads_changes_stay),
        ON_DEVICE(a_kernel_may_divide_by_zero, "opencl:0"),
        ON_DEVICE(the_hosts_division_still_traps, "opencl:0"),
        ON_DEVICE(an_unhandled_signal_ends_a_slow_driver, "vulkan:0"),
        ON_DRIVERS(no_file_may_be_written),
        ON_DRIVERS(only_small_files_may_be_written),
    };
    return cmocka_run_group_tests(tests, save_sample, free_sample);
}
