#include "backends/mock/state.h"

#include "platform/numbers.h"
#include "platform/ranges.h"

#include <string.h>

enum { WATCHED_BYTES = 32 << 10 }; /* at the start of each read-only binding */

static uint64_t checksum(const gpuhal_range *range) {
    const unsigned char *bytes = ghal_host_address(range);
    size_t size = (size_t)ghal_min(range->size, WATCHED_BYTES);
    uint64_t sum = 0;
    uint64_t word;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        sum = (sum << 7 | sum >> 57) * 3 + word;
    }
    for (; at < size; at++)
        sum = sum * 257 + bytes[at];
    return sum;
}

static bool overlap(const gpuhal_range *a, const gpuhal_range *b) {
    return ghal_overlap((uintptr_t)ghal_host_address(a), a->size, (uintptr_t)ghal_host_address(b),
                        b->size);
}

static bool must_not_change(const gpuhal_command *command, uint32_t binding) {
    for (uint32_t i = 0; i < command->range_count; i++)
        if (command->ranges[i].access != GPUHAL_ACCESS_READ &&
            overlap(&command->ranges[i], &command->ranges[binding]))
            return false;
    return true;
}

gpuhal_status ghal_mock_execute(gpuhal_context *context, const gpuhal_command *command,
                                const ghal_host_scratch *scratch) {
    uint32_t count = command->kind == GPUHAL_COMMAND_DISPATCH ? command->range_count : 0;
    bool watched[GPUHAL_MAX_BINDINGS];
    uint64_t sums[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++) {
        watched[i] = must_not_change(command, i);
        sums[i] = watched[i] ? checksum(&command->ranges[i]) : 0;
    }
    ghal_host_execute(context, command, scratch);
    for (uint32_t i = 0; i < count; i++)
        GHAL_REQUIRE(!watched[i] || sums[i] == checksum(&command->ranges[i]),
                     "%s wrote to binding %u, which is read-only",
                     ((const ghal_mock_kernel *)command->kernel)->entry, i);
    return GPUHAL_OK;
}
