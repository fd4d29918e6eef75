#include "lookup.h"

/* FNV-1a, with the well-mixed high half folded in. */
static size_t hash(span key) {
    uint64_t value = 0xcbf29ce484222325;
    for (size_t i = 0; i < key.size; i++)
        value = (value ^ (uint8_t)key.data[i]) * 0x100000001b3;
    return (size_t)(value ^ value >> 32);
}

/* The slot that holds `key`, or the empty one where it would go. */
static int32_t *slot_for(const lookup *table, span key) {
    size_t at = hash(key) & table->mask;
    while (table->slots[at] >= 0 && !span_equal(table->keys[table->slots[at]], key))
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

gpuhal_status lookup_build(lookup *table, const span *keys, int32_t count) {
    size_t size = 2;
    while (size < 2 * (size_t)count)
        size *= 2;
    *table = (lookup){keys, malloc(size * sizeof *table->slots), size - 1};
    if (!table->slots)
        return cli_out_of_memory();
    memset(table->slots, 0xff, size * sizeof *table->slots);
    for (int32_t i = count; i-- > 0;)
        *slot_for(table, keys[i]) = i;
    return GPUHAL_OK;
}

int32_t lookup_find(const lookup *table, span key) {
    return *slot_for(table, key);
}
