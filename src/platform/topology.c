#include "platform/topology.h"

#include "platform/cgroup.h"
#include "platform/driver_guard.h"
#include "platform/machine.h"
#include "platform/numbers.h"
#include "platform/system_files.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef GHAL_HWLOC_PLUGINS
#include <hwloc.h>
#endif

/* Reads the next of a list such as "0-3,8", and moves *list past it. */
static bool next_span(const char **list, unsigned long *first, unsigned long *last) {
    char *end;
    if (**list < '0' || **list > '9')
        return false;
    *first = *last = strtoul(*list, &end, 10);
    if (*end == '-')
        *last = strtoul(end + 1, &end, 10);
    *list = *end == ',' ? end + 1 : end;
    return true;
}

static void read_affinity(bool allowed[GHAL_MAX_THREADS]) {
#ifdef __linux__
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0) {
        for (size_t i = 0; i < GHAL_MAX_THREADS; i++)
            allowed[i] = CPU_ISSET(i, &mask);
        return;
    }
#endif
    uint32_t online = ghal_machine_processors();
    for (uint32_t i = 0; i < GHAL_MAX_THREADS; i++)
        allowed[i] = i < online;
}

ghal_topology ghal_topology_from_files(const char *root, const bool allowed[GHAL_MAX_THREADS]) {
    ghal_topology found = {0};
    bool counted[GHAL_MAX_THREADS] = {0};
    char text[256];
    unsigned long first;
    unsigned long last;
    for (unsigned i = 0; i < GHAL_MAX_THREADS; i++) {
        if (!allowed[i] || counted[i])
            continue;
        char name[96];
        snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%u/topology/thread_siblings_list",
                 i);
        ghal_system_text(root, name, text, sizeof text);
        for (const char *list = text; next_span(&list, &first, &last);)
            for (; first <= last && first < GHAL_MAX_THREADS; first++)
                counted[first] = true;
        found.cores++;
    }
    ghal_system_text(root, "sys/devices/system/node/online", text, sizeof text);
    for (const char *list = text; next_span(&list, &first, &last);)
        found.numa_nodes += (uint32_t)(last - first + 1);
    found.numa_nodes += found.numa_nodes == 0;
    return found;
}

#ifdef GHAL_HWLOC_PLUGINS

/* Cores and memory nodes alone: no bus is scanned, and the calling thread is never moved. */
static bool load_cores(hwloc_topology_t machine) {
    hwloc_topology_set_all_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(machine, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
#if HWLOC_API_VERSION >= 0x00020100
    hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
#if HWLOC_API_VERSION >= 0x00020800
    hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                          HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                                          HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
#endif
    return hwloc_topology_load(machine) == 0;
}

static hwloc_topology_t open_machine(void) {
    hwloc_topology_t machine;
    if (hwloc_topology_init(&machine) != 0)
        return NULL;
    if (load_cores(machine))
        return machine;
    hwloc_topology_destroy(machine);
    return NULL;
}

/* Starting hwloc opens every plugin installed, and with them GPU drivers, X11 and libxml2. Only an
 * environment variable prevents that, and the environment is not ours to change. */
static bool has_plugins(void) {
    const char *plugins = getenv("HWLOC_PLUGINS_PATH");
    return access(plugins ? plugins : GHAL_HWLOC_PLUGINS, F_OK) == 0;
}

struct hwloc_topology *ghal_hwloc_open(void) {
    ghal_driver_guard *guard = NULL;
    if (has_plugins() && ghal_driver_guard_begin(NULL, &guard) != GPUHAL_OK)
        return NULL;
    hwloc_topology_t machine = open_machine();
    ghal_driver_guard_end(guard);
    return machine;
}

static uint32_t count_allowed_cores(hwloc_topology_t machine) {
    uint32_t count = 0;
    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    if (!mask)
        return 0;
    if (hwloc_get_cpubind(machine, mask, HWLOC_CPUBIND_THREAD) != 0)
        hwloc_bitmap_fill(mask);
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_CORE, core));)
        count += hwloc_bitmap_intersects(core->cpuset, mask) != 0;
    hwloc_bitmap_free(mask);
    return count;
}

bool ghal_topology_from_hwloc(ghal_topology *found) {
    hwloc_topology_t machine = ghal_hwloc_open();
    *found = (ghal_topology){0};
    if (!machine)
        return false;
    found->cores = count_allowed_cores(machine);
    found->numa_nodes = (uint32_t)hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_NUMANODE);
    hwloc_topology_destroy(machine);
    return found->cores && found->numa_nodes;
}

static bool prefer_hwloc(void) {
    return !has_plugins() || access("/sys/devices/system/cpu", F_OK) != 0;
}

#else

bool ghal_topology_from_hwloc(ghal_topology *found) {
    *found = (ghal_topology){0};
    return false;
}

static bool prefer_hwloc(void) {
    return false;
}

#endif

ghal_topology ghal_topology_query(void) {
    ghal_topology found;
    if (prefer_hwloc() && ghal_topology_from_hwloc(&found))
        return found;
    found = (ghal_topology){.cores = ghal_machine_cores(), .numa_nodes = 1};
    if (found.cores)
        return found;
    bool allowed[GHAL_MAX_THREADS];
    read_affinity(allowed);
    return ghal_topology_from_files("", allowed);
}

uint32_t ghal_processor_limit(void) {
    bool allowed[GHAL_MAX_THREADS];
    uint32_t count = 0;
    read_affinity(allowed);
    for (size_t i = 0; i < GHAL_MAX_THREADS; i++)
        count += allowed[i];
    return (uint32_t)ghal_min(count, ghal_cpu_quota(""));
}

uint32_t ghal_default_thread_count(void) {
    return (uint32_t)ghal_min(ghal_topology_query().cores, ghal_processor_limit());
}

void ghal_processor_field(const char *root, const char *key, char *value, size_t size) {
    char text[1024];
    ghal_system_text(root, "proc/cpuinfo", text, sizeof text);
    const char *field = ghal_system_field(text, key);
    snprintf(value, size, "%.*s", field ? (int)strcspn(field, "\n") : 0, field ? field : "");
}
