/* The work of making or releasing an object does not grow with the number of others. */
#include "host/child.h"
#include "support/mock_rig.h"

#include <gpuhal/peer.h>

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MANY = 2000 };

static gpuhal_buffer *buffers[MANY];

static uint64_t calls_to_release(bool with_work_between) {
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_MOCK(.flags = GPUHAL_MOCK_MANUAL)));
    for (size_t i = 0; i < MANY; i++)
        assert_ok(gpuhal_buffer_create(rig.device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 64),
                                       &buffers[i]));
    assert_ok(rig_increment(&rig, rig.queue, GPUHAL_ACCESS_READ_WRITE));
    gpuhal_mock_log_clear(rig.mock);
    for (size_t i = 0; i < MANY; i++) {
        if (with_work_between)
            assert_ok(gpuhal_queue_fill(rig.queue, buffers[i], 0, 0, 64));
        gpuhal_buffer_release(buffers[i]);
    }
    assert_int_equal(gpuhal_mock_measure(rig.mock, GPUHAL_MOCK_LIVE_BUFFERS), MANY + 1);

    /* Each goes with its own work, and no sooner. */
    gpuhal_mock_step(rig.mock, with_work_between ? 1 + MANY / 2 : 0);
    assert_ok(gpuhal_device_query_memory(rig.device, &(uint64_t){0}));
    assert_int_equal(gpuhal_mock_measure(rig.mock, GPUHAL_MOCK_LIVE_BUFFERS),
                     (with_work_between ? MANY / 2 : MANY) + 1);
    assert_ok(gpuhal_queue_finish(rig.queue));
    assert_int_equal(gpuhal_mock_measure(rig.mock, GPUHAL_MOCK_LIVE_BUFFERS), 1);
    uint64_t calls = gpuhal_mock_call_count(rig.mock, GPUHAL_MOCK_ANY);
    rig_close(&rig);
    return calls;
}

static void releases_behind_a_busy_queue_are_linear(void **state) {
    (void)state;
    assert_in_range(calls_to_release(false), 1, 2 * MANY);
    assert_in_range(calls_to_release(true), 1, 6 * MANY);
}

/* ---- Counting the older objects that a call visits: each has its own pages, which fault ---- */

enum { ARENA_SIZE = 1 << 30 };

static char *arena;
static size_t page;
static bool packed; /* for objects too many to have a page each */
static atomic_size_t used;
static atomic_size_t visits;

static void *allocate_pages(void *user, size_t size, size_t alignment) {
    (void)user;
    size_t step = packed ? 64 : page;
    size_t offset = atomic_fetch_add(&used, (size + step - 1) / step * step);
    EXPECT(alignment <= step && used <= ARENA_SIZE);
    return arena + offset;
}

static void keep_pages(void *user, void *memory) {
    (void)user, (void)memory;
}

static void note_visit(int number, siginfo_t *info, void *context) {
    (void)context;
    size_t offset = (uintptr_t)info->si_addr - (uintptr_t)arena;
    if (offset >= ARENA_SIZE ||
        mprotect(arena + offset / page * page, page, PROT_READ | PROT_WRITE))
        signal(number, SIG_DFL);
    visits++;
}

static gpuhal_device *open_in_arena(const char *id) {
    page = (size_t)sysconf(_SC_PAGESIZE);
    arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(arena != MAP_FAILED);
    gpuhal_device *device = child_open(
        GPUHAL_DESC(gpuhal_context_desc, .host_allocator = {allocate_pages, keep_pages}), id);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = note_visit, .sa_flags = SA_SIGINFO},
              NULL);
    return device;
}

static void watch_from(size_t offset) {
    EXPECT(mprotect(arena + offset, used - offset, PROT_NONE) == 0);
}

static void a_buffer_costs_the_same_among_many(const char *id) {
    gpuhal_device *device = open_in_arena(id);
    size_t first = used;
    for (size_t i = 0; i < MANY; i++)
        EXPECT_OK(
            gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 64), &buffers[i]));
    watch_from(first);
    for (size_t i = MANY - 4; i < MANY; i++) {
        gpuhal_buffer_release(buffers[i]);
        EXPECT_OK(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = 1000),
                                       &buffers[i]));
    }
    EXPECT(visits > 0 && visits < 40);
}

/* Memory is watched afresh for each, so that a pass over all of them counts every time. */
static void an_event_costs_the_same_among_many(const char *id) {
    gpuhal_device *device = open_in_arena(id);
    gpuhal_queue *queue;
    EXPECT_OK(gpuhal_queue_create(device, NULL, &queue));
    size_t first = used;
    for (size_t i = 0; i < 4 * MANY; i++) {
        gpuhal_event *event;
        EXPECT_OK(gpuhal_event_create(device, NULL, &event));
        EXPECT_OK(gpuhal_queue_record(queue, event));
        if (i % 64 == 0)
            watch_from(first);
    }
    EXPECT(visits < MANY);
}

static void an_allocator_costs_the_same_among_many(const char *id) {
    gpuhal_context *context = gpuhal_device_context(open_in_arena(id));
    gpuhal_allocator *allocator = NULL;
    gpuhal_reservation held = {.struct_size = sizeof held};
    size_t first = used;
    for (size_t i = 0; i < MANY / 4; i++) {
        EXPECT_OK(gpuhal_allocator_create(
            context, GPUHAL_DESC(gpuhal_allocator_desc, .backend = id), &allocator));
        EXPECT_OK(gpuhal_allocator_reserve(
            allocator, GPUHAL_DESC(gpuhal_reservation_desc, .bytes = 1), &held));
    }
    watch_from(first);
    gpuhal_allocator_release(allocator);
    EXPECT(visits > 0 && visits < 40);
}

static void a_mirrors_range_costs_the_same_among_many(const char *id) {
    enum { RANGES = 1 << 15, STRIDE = 8, SIZE = RANGES * STRIDE };
    gpuhal_device *device = open_in_arena(id);
    gpuhal_queue *queue;
    gpuhal_buffer *mirror;
    EXPECT_OK(gpuhal_queue_create(device, NULL, &queue));
    EXPECT_OK(gpuhal_mirror_create(GPUHAL_DESC(gpuhal_mirror_desc, .size = SIZE, .device_count = 1,
                                               .devices = &device, .flags = GPUHAL_MIRROR_SEPARATE),
                                   &mirror));
    EXPECT_OK(gpuhal_queue_fill(queue, mirror, 0, 0, SIZE));
    EXPECT_OK(gpuhal_queue_finish(queue));
    size_t first = used;
    packed = true;
    for (uint64_t i = 0; i < RANGES; i++)
        EXPECT_OK(gpuhal_mirror_discard(mirror, i * STRIDE, 4));
    watch_from(first);
    EXPECT_OK(gpuhal_mirror_discard(mirror, SIZE / 3 / STRIDE * STRIDE + 5, 1));
    EXPECT(visits > 0 && visits < 60);
}

int main(int argc, char **argv) {
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(releases_behind_a_busy_queue_are_linear),
        ON_DEVICE(a_buffer_costs_the_same_among_many, "cpu"),
        ON_DRIVERS(a_buffer_costs_the_same_among_many),
        ON_DEVICE(an_event_costs_the_same_among_many, "cpu"),
        ON_DRIVERS(an_event_costs_the_same_among_many),
        ON_DEVICE(an_allocator_costs_the_same_among_many, "mock"),
        ON_DEVICE(a_mirrors_range_costs_the_same_among_many, "cpu"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
