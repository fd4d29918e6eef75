/* Where the CPU's threads and memory go. hwloc is told that each of this machine's first two
 * processors is a memory node. */
#include "platform/topology.h"
#include "support/cpu_threads.h"

#ifdef __linux__

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void pretend(const char *machine) {
    cpu_set_t mask;
    assert_int_equal(sched_getaffinity(0, sizeof mask, &mask), 0);
    if (!CPU_ISSET(0, &mask) || !CPU_ISSET(1, &mask))
        skip_because("processors 0 and 1 are not both allowed");
    setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    setenv("HWLOC_SYNTHETIC", machine, 1);
    ghal_topology found;
    if (!ghal_topology_from_hwloc(&found))
        skip_because("this build has no hwloc");
}

static const char one_node[] = "numa:1 core:2 pu:1", two_nodes[] = "numa:2 core:1 pu:1";

static void workers_are_bound_only_among_several_nodes(void **state) {
    (void)state;
    cpu_threads seen = {0};
    const cpu_set_t *first = &seen.threads[0].mask, *second = &seen.threads[1].mask;
    pretend(one_node);
    meet(&seen);
    gpuhal_queue_release(seen.queue);
    assert_true(CPU_EQUAL(first, second));
    pretend(two_nodes);
    meet(&seen);
    gpuhal_queue_release(seen.queue);
    const cpu_set_t *worker = CPU_COUNT(first) < CPU_COUNT(second) ? first : second;
    assert_true(CPU_COUNT(worker) == 1 && CPU_ISSET(1, worker) && !CPU_EQUAL(first, second));
}

static int policy_of_a_large_buffer(void) {
    gpuhal_device *cpu = open_cpu();
    gpuhal_buffer *buffer;
    void *memory;
    assert_ok(gpuhal_buffer_create(
        cpu, GPUHAL_DESC(gpuhal_buffer_desc, .size = 64 << 20, .flags = GPUHAL_BUFFER_MAPPABLE),
        &buffer));
    assert_ok(gpuhal_buffer_map(buffer, &memory));
    int policy = -1;
    assert_int_equal(syscall(SYS_get_mempolicy, &policy, NULL, 0, memory, MPOL_F_ADDR), 0);
    gpuhal_buffer_release(buffer);
    gpuhal_device_release(cpu);
    return policy;
}

static void large_buffers_are_interleaved_unless_the_process_has_a_policy(void **state) {
    (void)state;
    int policy = -1;
    if (syscall(SYS_get_mempolicy, &policy, NULL, 0, NULL, 0) != 0 || policy != MPOL_DEFAULT)
        skip_because("memory policies are refused here, or one is set");
    pretend(one_node);
    assert_int_equal(policy_of_a_large_buffer(), MPOL_DEFAULT);
    pretend(two_nodes);
    const unsigned long first_node = 1;
    assert_int_equal(syscall(SYS_set_mempolicy, MPOL_BIND, &first_node, 2), 0);
    policy = policy_of_a_large_buffer();
    assert_int_equal(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0), 0);
    assert_int_not_equal(policy, MPOL_INTERLEAVE);
    assert_int_equal(policy_of_a_large_buffer(), MPOL_INTERLEAVE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_are_bound_only_among_several_nodes),
        cmocka_unit_test(large_buffers_are_interleaved_unless_the_process_has_a_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) {
    print_message("skipped: threads are inspected through Linux's calls\n");
    return 0;
}

#endif
