/* A growing list of token ids. All zero is an empty one; free `ids` when done. */
#ifndef LLAMA_TOKEN_LIST_H
#define LLAMA_TOKEN_LIST_H

#include "common.h"

#define NO_TOKEN (-1)

typedef struct token_list {
    int32_t *ids;
    size_t count, capacity;
} token_list;

static inline gpuhal_status token_list_add(token_list *list, int32_t id) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 64;
        int32_t *ids = realloc(list->ids, capacity * sizeof *ids);
        if (!ids)
            return cli_out_of_memory();
        list->ids = ids;
        list->capacity = capacity;
    }
    list->ids[list->count++] = id;
    return GPUHAL_OK;
}

#endif
