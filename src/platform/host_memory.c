#include "platform/host_memory.h"

#include "platform/cgroup.h"
#include "platform/machine.h"
#include "platform/numbers.h"
#include "platform/system_files.h"

ghal_host_memory ghal_host_memory_query(const char *root) {
    char text[GHAL_SYSTEM_TEXT_SIZE];
    ghal_system_text(root, "proc/meminfo", text, sizeof text);
    ghal_host_memory machine = ghal_machine_memory();
    ghal_host_memory memory = {
        .total = ghal_system_amount(text, "MemTotal", 1024, machine.total),
        .available = ghal_system_amount(text, "MemAvailable", 1024,
                                        *root ? GPUHAL_UNKNOWN : machine.available),
    };
    ghal_cgroup_limit_memory(root, &memory);
    return memory;
}

uint64_t ghal_host_memory_available_to(uint64_t limit) {
    uint64_t available = ghal_host_memory_query("").available;
    return available == GPUHAL_UNKNOWN ? available : ghal_min(available, limit);
}
