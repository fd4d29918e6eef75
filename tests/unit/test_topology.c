/* Processors and memory, read from folders that stand in for other machines. */
#include "platform/cgroup.h"
#include "platform/host_memory.h"
#include "platform/machine.h"
#include "platform/topology.h"
#include "support/check.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void put(const char *root, const char *name, const char *text) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static int make_root(void **state) {
    char path[256];
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/gpuhal-XXXXXX", folder ? folder : "/tmp");
    *state = mkdtemp(path) ? strdup(path) : NULL;
    return *state == NULL;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_root(void **state) {
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static void counts_cores_that_the_mask_reaches(void **state) {
    const char *root = *state;
    put(root, "sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,4\n");
    put(root, "sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "2-3\n");
    put(root, "sys/devices/system/cpu/cpu5/topology/thread_siblings_list", "1,5\n");
    put(root, "sys/devices/system/node/online", "0-1,4\n");
    bool allowed[GHAL_MAX_THREADS] = {true, false, true, true, true, true};
    ghal_topology found = ghal_topology_from_files(root, allowed);
    assert_int_equal(found.cores, 3);
    assert_int_equal(found.numa_nodes, 3);
}

static void makes_do_without_the_files(void **state) {
    const char *root = *state;
    bool allowed[GHAL_MAX_THREADS] = {true, true};
    char name[8] = "x";
    assert_int_equal(ghal_topology_from_files(root, allowed).cores, 2);
    assert_int_equal(ghal_topology_from_files(root, allowed).numa_nodes, 1);
    assert_int_equal(ghal_cpu_quota(root), UINT32_MAX);
    assert_int_equal(ghal_host_memory_query(root).available, GPUHAL_UNKNOWN);
    ghal_processor_field(root, "model name", name, sizeof name);
    assert_string_equal(name, "");
    put(root, "proc/cpuinfo", "model\t\t: 2\nmodel name\t: Abacus 9000\n");
    ghal_processor_field(root, "model name", name, sizeof name);
    assert_string_equal(name, "Abacus ");
}

static void takes_the_tightest_version_2_quota(void **state) {
    const char *root = *state;
    put(root, "proc/self/cgroup", "0::/outer/inner\n");
    put(root, "sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
    assert_int_equal(ghal_cpu_quota(root), UINT32_MAX);
    put(root, "sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
    put(root, "sys/fs/cgroup/cpu.max", "800000 100000\n");
    assert_int_equal(ghal_cpu_quota(root), 3);
}

static void finds_a_containers_version_1_quota(void **state) {
    const char *root = *state;
    put(root, "proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/abc\n0::/\n");
    put(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(ghal_cpu_quota(root), UINT32_MAX);
    put(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(ghal_cpu_quota(root), 1);
}

static void assert_memory(const char *root, uint64_t total, uint64_t available) {
    assert_int_equal(ghal_host_memory_query(root).total, total);
    assert_int_equal(ghal_host_memory_query(root).available, available);
}

static void counts_page_cache_as_free_within_a_limit(void **state) {
    const char *root = *state;
    put(root, "proc/meminfo", "MemTotal:  100 kB\nMemFree:  1 kB\nMemAvailable:  50 kB\n");
    put(root, "proc/self/cgroup", "0::/job\n");
    put(root, "sys/fs/cgroup/job/memory.max", "max\n");
    assert_memory(root, 102400, 51200);
    put(root, "sys/fs/cgroup/job/memory.max", "9000\n");
    put(root, "sys/fs/cgroup/job/memory.current", "8000\n");
    put(root, "sys/fs/cgroup/job/memory.stat", "file 7000\ninactive_file 300\nactive_file 20\n");
    assert_memory(root, 9000, 1320);
    put(root, "sys/fs/cgroup/job/memory.current", "9999\n");
    assert_memory(root, 9000, 0);

    put(root, "proc/self/cgroup", "3:memory:/job\n");
    put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_memory(root, 102400, 51200);
    put(root, "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "6000\n");
    put(root, "sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5000\n");
    put(root, "sys/fs/cgroup/memory/job/memory.stat", "active_file 1\ntotal_active_file 40\n");
    assert_memory(root, 6000, 1040);
}

#ifdef __linux__
static void hwloc_agrees_with_the_files(void **state) {
    (void)state;
    ghal_topology found;
    if (!ghal_topology_from_hwloc(&found))
        skip_because("this build has no hwloc");
    cpu_set_t mask;
    bool allowed[GHAL_MAX_THREADS];
    assert_int_equal(sched_getaffinity(0, sizeof mask, &mask), 0);
    for (size_t i = 0; i < GHAL_MAX_THREADS; i++)
        allowed[i] = CPU_ISSET(i, &mask);
    assert_int_equal(found.cores, ghal_topology_from_files("", allowed).cores);
    assert_in_range(ghal_default_thread_count(), 1, found.cores);
}

static void follows_the_affinity_mask(void **state) {
    (void)state;
    cpu_set_t before;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    uint32_t cores = ghal_topology_query().cores;
    uint32_t threads = ghal_default_thread_count();
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    assert_int_equal(cores, 1);
    assert_int_equal(threads, 1);
}
#endif

static void knows_this_machine(void **state) {
    (void)state;
    ghal_host_memory memory = ghal_host_memory_query("");
    assert_in_range(memory.total, 1 << 20, GPUHAL_UNKNOWN - 1);
    assert_in_range(memory.available, 1, memory.total);
    assert_in_range(ghal_default_thread_count(), 1, ghal_machine_processors());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(counts_cores_that_the_mask_reaches, make_root, remove_root),
        cmocka_unit_test_setup_teardown(makes_do_without_the_files, make_root, remove_root),
        cmocka_unit_test_setup_teardown(takes_the_tightest_version_2_quota, make_root, remove_root),
        cmocka_unit_test_setup_teardown(finds_a_containers_version_1_quota, make_root, remove_root),
        cmocka_unit_test_setup_teardown(counts_page_cache_as_free_within_a_limit, make_root,
                                        remove_root),
        cmocka_unit_test(knows_this_machine),
#ifdef __linux__
        cmocka_unit_test(hwloc_agrees_with_the_files),
        cmocka_unit_test(follows_the_affinity_mask),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
