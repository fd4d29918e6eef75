/* Exporting, importing, and mirrors of one GPU, on mocks that stand for its APIs. */
#include "support/allocator_rig.h"
#include "support/mock_rig.h"
#include "support/process.h"
#include "support/scratch.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SIDES = 3, SIZE = 1000, BOTH = GPUHAL_FEATURE_EXPORT | GPUHAL_FEATURE_IMPORT };

static struct {
    mock_rig rigs[SIDES];
    gpuhal_buffer *buffers[SIDES];
    gpuhal_external_memory memory;
    size_t descriptors;
} t;

#define DEVICE(...) ((gpuhal_mock_device_desc)GPU(0, __VA_ARGS__))
#define API(...) DEVICE(.uuid = {1}, .pci_address = "0000:3b:00.0", .features = __VA_ARGS__)

/* Each is a backend of its own, in a context of its own. */
static void open_mocks(uint32_t flags, const gpuhal_mock_device_desc devices[SIDES]) {
    memset(&t, 0, sizeof t);
    t.descriptors = process_snapshot().descriptors;
    t.memory = (gpuhal_external_memory){sizeof t.memory, .fd = -1};
    for (int i = 0; i < SIDES; i++) {
        mock_rig *rig = &t.rigs[i];
        const char name[] = {(char)('a' + i), 0};
        assert_ok(gpuhal_context_create(
            GPUHAL_DESC(gpuhal_context_desc, .flags = GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS,
                        .thread_count = 1, .host_allocator = metered_allocator(&rig->host)),
            &rig->context));
        assert_ok(gpuhal_mock_register(
            rig->context, RIG_MOCK(.name = name, .flags = flags, .devices = &devices[i]),
            &rig->mock));
        assert_ok(rig_equip(rig, name));
    }
}

static void open_apis(gpuhal_mock_device_desc first, gpuhal_mock_device_desc second,
                      gpuhal_mock_device_desc third) {
    open_mocks(GPUHAL_MOCK_MANUAL, (gpuhal_mock_device_desc[]){first, second, third});
}

static void open_alike(void) {
    open_apis(API(BOTH), API(BOTH), API(GPUHAL_FEATURE_IMPORT));
}

static void drop(int side) {
    gpuhal_buffer_release(t.buffers[side]);
    t.buffers[side] = NULL;
}

static void close_apis(void) {
    if (t.memory.fd >= 0)
        close(t.memory.fd);
    for (int i = 0; i < SIDES; i++) {
        t.rigs[i].host.failing_call = 0;
        gpuhal_mock_inject(t.rigs[i].mock, NULL);
        drop(i);
    }
    for (int i = 0; i < 2 * SIDES; i++)
        gpuhal_queue_finish(t.rigs[i % SIDES].queue);
    for (int i = SIDES - 1; i >= 0; i--)
        rig_close(&t.rigs[i]);
    assert_int_equal(process_snapshot().descriptors, t.descriptors);
}

static gpuhal_status make_mirror(uint32_t flags) {
    gpuhal_device *devices[] = {t.rigs[0].device, t.rigs[1].device, t.rigs[2].device};
    return gpuhal_mirror_create(GPUHAL_DESC(gpuhal_mirror_desc, .size = SIZE, .flags = flags,
                                            .device_count = SIDES, .devices = devices),
                                t.buffers);
}

static gpuhal_status increment(int side) {
    mock_rig rig = t.rigs[side];
    rig.buffer = t.buffers[side];
    return rig_increment(&rig, rig.queue, GPUHAL_ACCESS_READ_WRITE);
}

static uint32_t word_on(int side) {
    mock_rig rig = t.rigs[side];
    rig.buffer = t.buffers[side];
    return rig_word(&rig);
}

static uint64_t bytes_on(int side) {
    return gpuhal_mock_measure(t.rigs[side].mock, GPUHAL_MOCK_DEVICE_BYTES) - RIG_BUFFER_SIZE;
}

/* Counts through a mirror. Returns a bit for each device whose memory it takes. */
static unsigned count_round(void) {
    assert_ok(gpuhal_queue_fill(t.rigs[0].queue, t.buffers[0], 0, 10, SIZE));
    for (int i = 1; i <= 2 * SIDES; i++)
        assert_ok(increment(i % SIDES));
    assert_int_equal(word_on(1), 16);
    unsigned owners = 0;
    for (int i = 0; i < SIDES; i++) {
        assert_int_equal(gpuhal_mirror_bytes_copied(t.buffers[i]) == 0,
                         gpuhal_mirror_is_shared(t.buffers[i]));
        owners |= (unsigned)(bytes_on(i) != 0) << i;
    }
    return owners;
}

static void expect_owners(uint32_t flags, unsigned owners) {
    assert_ok(make_mirror(flags));
    assert_int_equal(count_round(), owners);
    assert_int_equal(gpuhal_mirror_is_shared(t.buffers[0]), owners != 7);
    close_apis();
}

static void the_first_that_can_export_allocates_for_all(void **state) {
    (void)state;
    enum { HOST = GPUHAL_FEATURE_HOST_IMPORT, IMPORT = GPUHAL_FEATURE_IMPORT };
    open_alike();
    expect_owners(0, 1);
    open_apis(API(IMPORT), API(GPUHAL_FEATURE_EXPORT), API(BOTH));
    expect_owners(0, 2);
    open_apis(API(BOTH | HOST), API(IMPORT | HOST), API(IMPORT | HOST));
    expect_owners(0, 1);
    open_apis(API(BOTH), API(BOTH), DEVICE(.pci_address = "0000:3B:00.0", .features = IMPORT));
    expect_owners(0, 1);
}

static void others_keep_copying(void **state) {
    (void)state;
    open_alike();
    expect_owners(GPUHAL_MIRROR_SEPARATE, 7);
    open_apis(API(BOTH), API(BOTH), API(0));
    expect_owners(0, 7);
    open_apis(API(BOTH), API(BOTH), DEVICE(.uuid = {2}, .features = BOTH));
    expect_owners(0, 7);
    open_apis(API(BOTH), API(BOTH),
              DEVICE(.uuid = {2}, .pci_address = "0000:3b:00.0", .features = BOTH));
    expect_owners(0, 7);
    const gpuhal_mock_device_desc twin = DEVICE(.vendor_id = 1, .product_id = 1, .features = BOTH);
    open_apis(twin, twin, twin);
    expect_owners(0, 7);
}

static void a_refusal_leads_to_the_next_way(void **state) {
    (void)state;
    const gpuhal_mock_call calls[] = {GPUHAL_MOCK_CREATE_BUFFER, GPUHAL_MOCK_EXPORT_BUFFER};
    for (int i = 0; i < 2; i++) {
        open_alike();
        INJECT(t.rigs[0].mock, .call = calls[i]);
        expect_owners(0, 2);
    }
    for (uint32_t host = 0; host <= GPUHAL_FEATURE_HOST_IMPORT;
         host += GPUHAL_FEATURE_HOST_IMPORT) {
        open_apis(API(BOTH | host), API(BOTH | host), API(GPUHAL_FEATURE_IMPORT | host));
        INJECT(t.rigs[2].mock, .call = GPUHAL_MOCK_IMPORT_BUFFER, .flags = GPUHAL_MOCK_FAIL_REPEAT);
        expect_owners(0, host ? 0 : 7);
    }
}

static void even_a_read_waits_for_another_apis_read(void **state) {
    (void)state;
    open_alike();
    assert_ok(make_mirror(0));
    uint32_t words[2];
    assert_ok(gpuhal_queue_read(t.rigs[0].queue, &words[0], t.buffers[0], 0, 4));
    assert_int_equal(gpuhal_mock_measure(t.rigs[0].mock, GPUHAL_MOCK_PENDING), 1);
    assert_ok(gpuhal_queue_read(t.rigs[1].queue, &words[1], t.buffers[1], 0, 4));
    assert_int_equal(gpuhal_mock_measure(t.rigs[0].mock, GPUHAL_MOCK_PENDING), 0);
    close_apis();
}

static atomic_int readers, overlaps;

static void linger(const gpuhal_host_call *call) {
    (void)call;
    overlaps += readers++;
    usleep(20000);
    readers--;
}

/* Directly, and then through a list. Gives NULL if all went well. */
static void *read_slowly(void *side) {
    mock_rig rig = *(mock_rig *)side;
    rig.buffer = t.buffers[(mock_rig *)side - t.rigs];
    gpuhal_command_list *list = NULL;
    const bool failed =
        gpuhal_kernel_create(rig.device,
                             GPUHAL_DESC(gpuhal_kernel_desc, .entry = "linger", .function = linger,
                                         .binding_count = 1),
                             &rig.kernel) ||
        rig_increment(&rig, rig.queue, GPUHAL_ACCESS_READ) ||
        gpuhal_command_list_create(rig.device, &list) ||
        rig_increment(&rig, gpuhal_command_list_recorder(list), GPUHAL_ACCESS_READ) ||
        gpuhal_command_list_seal(list) || gpuhal_queue_submit(rig.queue, list);
    gpuhal_command_list_release(list);
    gpuhal_kernel_release(rig.kernel);
    return failed ? side : NULL;
}

static void threads_take_turns_to_read(void **state) {
    (void)state;
    open_mocks(0, (gpuhal_mock_device_desc[]){API(BOTH), API(BOTH), API(BOTH)});
    assert_ok(make_mirror(0));
    pthread_t threads[SIDES];
    for (int i = 0; i < SIDES; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_slowly, &t.rigs[i]), 0);
    for (int i = 0; i < SIDES; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        assert_null(failed);
    }
    assert_int_equal(overlaps, 0);
    close_apis();
}

static void any_order_of_release_keeps_the_contents_and_the_charge(void **state) {
    (void)state;
    for (int order = 0; order < 2 * SIDES; order++) {
        int first = order % SIDES;
        int second = (first + 1 + order / SIDES) % SIDES;
        int last = SIDES - first - second;
        open_alike();
        assert_ok(make_mirror(0));
        assert_ok(gpuhal_queue_fill(t.rigs[first].queue, t.buffers[first], 0, 10, SIZE));
        drop(first);
        assert_ok(increment(second));
        drop(second);
        assert_int_equal(word_on(last), 11);
        assert_int_equal(bytes_on(0), SIZE);
        close_apis();
    }
}

static void a_mirror_survives_any_failure(void **state) {
    (void)state;
    int failures = 0;
    for (int way = 0; way < 2 * SIDES; way++) {
        for (size_t skip = 0, came = 1; came; skip++) {
            open_alike();
            mock_rig *rig = &t.rigs[way % SIDES];
            bool on_host = way < SIDES;
            if (on_host)
                meter_plan_failure(&rig->host, skip + 1, false);
            else
                INJECT(rig->mock, .skip = skip, .status = GPUHAL_ERROR_LIMIT);
            gpuhal_status status = make_mirror(0);
            came = meter_relent(&rig->host) || gpuhal_mock_measure(rig->mock, GPUHAL_MOCK_INJECTED);
            gpuhal_mock_inject(rig->mock, NULL);
            if (status == GPUHAL_OK)
                assert_in_range(count_round(), 1, 7);
            else
                assert_int_equal(status,
                                 on_host ? GPUHAL_ERROR_OUT_OF_HOST_MEMORY : GPUHAL_ERROR_LIMIT);
            failures += status != GPUHAL_OK;
            close_apis();
        }
    }
    assert_true(failures > 4 * SIDES);
}

static void the_ledger_is_charged_once(void **state) {
    (void)state;
    test_path ledger = fresh_folder();
    allocator_rig rig = allocator_rig_open(ledger.text);
    allocator_rig other = allocator_rig_open(ledger.text);
    ADD_BACKEND(&rig, "a", GPU(100 * MIB, .uuid = {1}, .features = BOTH));
    ADD_BACKEND(&rig, "b", GPU(100 * MIB, .uuid = {1}, .features = BOTH));
    ADD_BACKEND(&other, "c", GPU(100 * MIB, .uuid = {1}));
    gpuhal_device *devices[2];
    gpuhal_buffer *buffers[2];
    assert_ok(gpuhal_device_open(rig.context, "a", &devices[0]));
    assert_ok(gpuhal_device_open(rig.context, "b", &devices[1]));
    reserve_on(&rig, "a:0", REQUEST(.bytes = 5 * MIB, .device = "a:0"));
    reserve_on(&rig, "b:0", REQUEST(.bytes = 5 * MIB, .device = "b:0"));
    assert_ok(gpuhal_mirror_create(
        GPUHAL_DESC(gpuhal_mirror_desc, .size = 4 * MIB, .device_count = 2, .devices = devices),
        buffers));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(status_of(&other, "c:0").reserved, 6 * MIB);
        assert_int_equal(available_on(&other, "c:0"), 90 * MIB);
        gpuhal_buffer_release(buffers[i]);
        gpuhal_device_release(devices[i]);
    }
    assert_int_equal(status_of(&other, "c:0").reserved, 10 * MIB);
    allocator_rig_close(&other);
    allocator_rig_close(&rig);
}

#define CREATE(side, ...)                                                            \
    gpuhal_buffer_create(t.rigs[side].device,                                        \
                         GPUHAL_DESC(gpuhal_buffer_desc, .size = SIZE, __VA_ARGS__), \
                         &t.buffers[side])

static void export_new(void) {
    assert_ok(CREATE(0, .flags = GPUHAL_BUFFER_EXPORTABLE));
    assert_ok(gpuhal_buffer_export(t.buffers[0], &t.memory));
}

static gpuhal_status import(int side, const gpuhal_external_memory *memory) {
    return gpuhal_buffer_import(t.rigs[side].device, memory, &t.buffers[side]);
}

static void one_descriptor_imports_many_times_and_stays_the_callers(void **state) {
    (void)state;
    open_alike();
    export_new();
    assert_int_equal(t.memory.size, SIZE);
    assert_string_equal(t.memory.pci_address, "0000:3b:00.0");
    assert_ok(import(1, &t.memory));
    assert_ok(import(2, &t.memory));
    assert_int_equal(gpuhal_buffer_size(t.buffers[2]), SIZE);
    assert_int_equal(bytes_on(1) + bytes_on(2), 0);
    assert_int_equal(word_on(1), UINT32_MAX);
    assert_ok(increment(1));
    assert_ok(gpuhal_queue_finish(t.rigs[1].queue));
    drop(0);
    drop(1);
    assert_int_equal(word_on(2), 0);
    assert_int_equal(fcntl(t.memory.fd, F_GETFD), FD_CLOEXEC);
    close_apis();
}

static void only_an_exportable_buffer_is_exported(void **state) {
    (void)state;
    _Alignas(16) static char host[SIZE];
    enum { EXPORTABLE = GPUHAL_BUFFER_EXPORTABLE };
    open_apis(API(BOTH | GPUHAL_FEATURE_MAPPABLE | GPUHAL_FEATURE_HOST_IMPORT), API(BOTH), API(0));
    assert_fails(CREATE(2, .flags = EXPORTABLE), GPUHAL_ERROR_UNSUPPORTED, "c:0 cannot export");
    assert_invalid(CREATE(0, .flags = EXPORTABLE | GPUHAL_BUFFER_STAGING), "cannot be exportable");
    assert_invalid(CREATE(0, .flags = EXPORTABLE | GPUHAL_BUFFER_MAPPABLE), "cannot be exportable");
    assert_invalid(CREATE(0, .flags = EXPORTABLE, .host_memory = host), "cannot be exportable");
    assert_invalid(CREATE(0, .flags = EXPORTABLE, .native = 16), "cannot be exportable");

    export_new();
    assert_ok(import(1, &t.memory));
    gpuhal_external_memory none = {sizeof none};
    assert_invalid(gpuhal_buffer_export(t.rigs[0].buffer, &none), "GPUHAL_BUFFER_EXPORTABLE");
    assert_int_equal(none.fd, -1);
    assert_invalid(gpuhal_buffer_export(t.buffers[1], &none), "GPUHAL_BUFFER_EXPORTABLE");
    assert_invalid(gpuhal_buffer_export(NULL, &none), "buffer is NULL");
    assert_invalid(gpuhal_buffer_export(t.buffers[0], NULL), "memory is NULL");
    assert_invalid(gpuhal_buffer_export(t.buffers[0], &(gpuhal_external_memory){0}), "struct_size");
    assert_invalid(gpuhal_buffer_export(t.buffers[0], &(gpuhal_external_memory){9}), "struct_size");
    INJECT(t.rigs[0].mock, .call = GPUHAL_MOCK_EXPORT_BUFFER, .message = "the driver's cause");
    assert_fails(gpuhal_buffer_export(t.buffers[0], &none), GPUHAL_ERROR_BACKEND, "driver's cause");
    assert_int_equal(none.fd, -1);
    close_apis();
}

#define ASSERT_REFUSED(change, words)             \
    do {                                          \
        gpuhal_external_memory wrong = t.memory;  \
        wrong.change;                             \
        assert_invalid(import(1, &wrong), words); \
    } while (0)

static void a_wrong_import_names_its_cause(void **state) {
    (void)state;
    open_apis(API(BOTH), API(BOTH, .max_buffer_size = 2048), API(0));
    export_new();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const struct {
        int fd;
        const char *words;
    } others[] = {{ends[0], "a pipe"},
                  {ends[1], "a pipe"},
                  {open(".", O_RDONLY), "a directory"},
                  {socket(AF_UNIX, SOCK_STREAM, 0), "a socket"},
                  {open("/proc/self/exe", O_RDONLY), "not a mock's"}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        ASSERT_REFUSED(fd = others[i].fd, others[i].words);
        assert_int_equal(close(others[i].fd), 0);
    }
    ASSERT_REFUSED(fd = ends[0], "Bad file descriptor");
    ASSERT_REFUSED(fd = -1, "b:0 cannot import descriptor -1");
    ASSERT_REFUSED(size = 0, "size is zero");
    ASSERT_REFUSED(size = UINT64_MAX, "does not fit");
    ASSERT_REFUSED(allocation_size *= 2, "it holds");
    ASSERT_REFUSED(device_uuid[0] = 2, "another GPU, GPU-02000000");
    ASSERT_REFUSED(pci_address[5] = '4', "another GPU, at 0000:4b:00.0");
    gpuhal_external_memory large = t.memory;
    large.size = large.allocation_size;
    assert_fails(import(1, &large), GPUHAL_ERROR_LIMIT, "limit of 2048");
    assert_fails(import(2, &t.memory), GPUHAL_ERROR_UNSUPPORTED, "imports no external memory");
    assert_invalid(import(1, NULL), "memory is NULL");
    assert_invalid(gpuhal_buffer_import(NULL, &t.memory, &t.buffers[1]), "device is NULL");
    assert_invalid(gpuhal_buffer_import(t.rigs[1].device, &t.memory, NULL), "buffer is NULL");
    INJECT(t.rigs[1].mock, .call = GPUHAL_MOCK_IMPORT_BUFFER, .status = GPUHAL_ERROR_DEVICE_LOST);
    assert_fails(import(1, &t.memory), GPUHAL_ERROR_DEVICE_LOST, "b:0 is lost");
    close_apis();
}

static void with_no_descriptor_left_a_mirror_copies(void **state) {
    (void)state;
    open_alike();
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    gpuhal_status status = make_mirror(0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_ok(status);
    assert_int_equal(count_round(), 7);
    close_apis();
}

/* The minimal mock's table ends before these slots, as an older backend's does. */
static void a_backend_without_the_slots_has_neither_feature(void **state) {
    (void)state;
    mock_rig rig = {0};
    assert_ok(rig_open(&rig, RIG_MOCK(.flags = GPUHAL_MOCK_MINIMAL, .devices = &API(BOTH))));
    assert_int_equal(gpuhal_device_get_info(rig.device)->features, 0);
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_that_can_export_allocates_for_all),
        cmocka_unit_test(others_keep_copying),
        cmocka_unit_test(a_refusal_leads_to_the_next_way),
        cmocka_unit_test(even_a_read_waits_for_another_apis_read),
        cmocka_unit_test(threads_take_turns_to_read),
        cmocka_unit_test(any_order_of_release_keeps_the_contents_and_the_charge),
        cmocka_unit_test(a_mirror_survives_any_failure),
        cmocka_unit_test(the_ledger_is_charged_once),
        cmocka_unit_test(one_descriptor_imports_many_times_and_stays_the_callers),
        cmocka_unit_test(only_an_exportable_buffer_is_exported),
        cmocka_unit_test(a_wrong_import_names_its_cause),
        cmocka_unit_test(with_no_descriptor_left_a_mirror_copies),
        cmocka_unit_test(a_backend_without_the_slots_has_neither_feature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
