#include "backends/mock/state.h"

gpuhal_status ghal_mock_bake_list(void *device, const gpuhal_command *const *commands,
                                  uint32_t count, void **list) {
    gpuhal_mock *mock = ((ghal_mock_device *)device)->mock;
    void *host;
    GHAL_TRY(ghal_mock_call(device, GPUHAL_MOCK_BAKE_LIST, count));
    GHAL_TRY(ghal_host_list_create(mock->context, commands, count, &host));
    ghal_mock_list *made = gpuhal_host_allocate(mock->context, sizeof *made);
    if (!made) {
        ghal_host_list_destroy(host);
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    }
    *made = (ghal_mock_list){device, host};
    ghal_mock_count_live(mock, GPUHAL_MOCK_LIVE_LISTS, 1);
    *list = made;
    return GPUHAL_OK;
}

void ghal_mock_destroy_list(void *object) {
    ghal_mock_list *list = object;
    gpuhal_mock *mock = list->device->mock;
    ghal_host_list_destroy(list->host);
    gpuhal_host_free(mock->context, list);
    ghal_mock_count_live(mock, GPUHAL_MOCK_LIVE_LISTS, -1);
}
