/* A baked list that is only its commands, for a backend that encodes them anew at each submission
 * but gains from seeing them together. */
#ifndef GHAL_PLAIN_LIST_H
#define GHAL_PLAIN_LIST_H

#include <gpuhal/backend.h>

typedef struct ghal_plain_list {
    gpuhal_context *context;
    const gpuhal_command *const *commands;
    uint32_t count;
} ghal_plain_list;

gpuhal_status ghal_plain_list_create(gpuhal_context *context, const gpuhal_command *const *commands,
                                     uint32_t count, void **list);
void ghal_plain_list_destroy(void *list);

#endif
