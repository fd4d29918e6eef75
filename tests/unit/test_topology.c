/* Processors, read from folders that stand in for other machines. */
#include "platform/cgroup.h"
#include "platform/machine.h"
#include "platform/topology.h"
#include "support/check.h"
#include "support/scratch.h"

#include <sched.h>

static void counts_cores_that_the_mask_reaches(void **state) {
    (void)state;
    const test_path root = fresh_folder();
    save_text(root.text, "sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,4\n");
    save_text(root.text, "sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "2-3\n");
    save_text(root.text, "sys/devices/system/cpu/cpu5/topology/thread_siblings_list", "1,5\n");
    save_text(root.text, "sys/devices/system/node/online", "0-1,4\n");
    bool allowed[GHAL_MAX_THREADS] = {true, false, true, true, true, true};
    ghal_topology found = ghal_topology_from_files(root.text, allowed);
    assert_int_equal(found.cores, 3);
    assert_int_equal(found.numa_nodes, 3);
}

static void makes_do_without_the_files(void **state) {
    (void)state;
    const test_path root = fresh_folder();
    bool allowed[GHAL_MAX_THREADS] = {true, true};
    char name[8] = "x";
    assert_int_equal(ghal_topology_from_files(root.text, allowed).cores, 2);
    assert_int_equal(ghal_topology_from_files(root.text, allowed).numa_nodes, 1);
    assert_int_equal(ghal_cpu_quota(root.text), UINT32_MAX);
    ghal_processor_field(root.text, "model name", name, sizeof name);
    assert_string_equal(name, "");
    save_text(root.text, "proc/cpuinfo", "model\t\t: 2\nmodel name\t: Abacus 9000\n");
    ghal_processor_field(root.text, "model name", name, sizeof name);
    assert_string_equal(name, "Abacus ");
}

static void takes_the_tightest_version_2_quota(void **state) {
    (void)state;
    const test_path root = fresh_folder();
    save_text(root.text, "proc/self/cgroup", "0::/outer/inner\n");
    save_text(root.text, "sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
    assert_int_equal(ghal_cpu_quota(root.text), UINT32_MAX);
    save_text(root.text, "sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
    save_text(root.text, "sys/fs/cgroup/cpu.max", "800000 100000\n");
    assert_int_equal(ghal_cpu_quota(root.text), 3);
}

static void finds_a_containers_version_1_quota(void **state) {
    (void)state;
    const test_path root = fresh_folder();
    save_text(root.text, "proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/abc\n0::/\n");
    save_text(root.text, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    save_text(root.text, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(ghal_cpu_quota(root.text), UINT32_MAX);
    save_text(root.text, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(ghal_cpu_quota(root.text), 1);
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
    assert_in_range(ghal_default_thread_count(), 1, ghal_machine_processors());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_cores_that_the_mask_reaches),
        cmocka_unit_test(makes_do_without_the_files),
        cmocka_unit_test(takes_the_tightest_version_2_quota),
        cmocka_unit_test(finds_a_containers_version_1_quota),
        cmocka_unit_test(knows_this_machine),
#ifdef __linux__
        cmocka_unit_test(hwloc_agrees_with_the_files),
        cmocka_unit_test(follows_the_affinity_mask),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
