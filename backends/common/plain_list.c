#include "backends/common/plain_list.h"

gpuhal_status ghal_plain_list_create(gpuhal_context *context, const gpuhal_command *const *commands,
                                     uint32_t count, void **list) {
    ghal_plain_list *made = gpuhal_host_allocate(context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *made = (ghal_plain_list){context, commands, count};
    *list = made;
    return GPUHAL_OK;
}

void ghal_plain_list_destroy(void *list) {
    gpuhal_host_free(((ghal_plain_list *)list)->context, list);
}
