#include "core/device_list.h"

#include "core/duplicates.h"
#include "platform/memory.h"

#include <string.h>

static bool is_default_choice(const gpuhal_device_info *info) {
    return info->usable && info->kind != GPUHAL_DEVICE_SOFTWARE && !info->duplicate_of[0];
}

/* Asking for a device's free memory can cost as much as opening it, so only shown ones are asked.
 */
static gpuhal_status append(gpuhal_device_list *list, const ghal_enumeration *enumeration,
                            uint32_t flags) {
    size_t first = list->count;
    for (ghal_enumeration_cursor at = {.enumeration = enumeration}; ghal_enumeration_next(&at);) {
        gpuhal_device_info *infos = ghal_grow(&list->context->desc.host_allocator, list->infos,
                                              &list->capacity, list->count + 1, sizeof *infos);
        if (!infos)
            return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
        list->infos = infos;
        infos[list->count++] = *at.info;
    }
    ghal_mark_duplicates(list->infos, first, list->count);
    if (flags & GHAL_LIST_NO_MEMORY)
        return GPUHAL_OK;
    for (ghal_enumeration_cursor at = {.enumeration = enumeration};
         first < list->count && ghal_enumeration_next(&at);) {
        gpuhal_device_info *info = &list->infos[first++];
        if ((flags & GPUHAL_DEVICE_LIST_ALL ? info->usable : is_default_choice(info)) &&
            ghal_backend_query_memory(enumeration->backend, at.index, &info->memory_available) !=
                GPUHAL_OK)
            ghal_mark_unusable(info);
    }
    return GPUHAL_OK;
}

static gpuhal_status list_backend(gpuhal_device_list *list, ghal_backend *backend, uint32_t flags) {
    ghal_enumeration enumeration;
    gpuhal_status status = ghal_enumerate_visible(backend, &enumeration);
    if (status == GPUHAL_OK)
        status = append(list, &enumeration, flags);
    ghal_enumeration_free(&enumeration);
    return status;
}

static gpuhal_status list_unnamed(gpuhal_device_list *list, ghal_backend *backend, uint32_t flags) {
    if (!(flags & GPUHAL_DEVICE_LIST_ALL) || (flags & GHAL_LIST_DEFAULT_BACKENDS))
        GHAL_TRY(ghal_backend_check_default(backend));
    return list_backend(list, backend, flags);
}

static void keep_default_choices(gpuhal_device_list *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (is_default_choice(&list->infos[i]))
            list->infos[kept++] = list->infos[i];
    list->count = kept;
}

static gpuhal_status fill_list(gpuhal_device_list *list, const char *name, uint32_t flags) {
    ghal_backend *backend;
    if (name) {
        GHAL_TRY(ghal_backend_find(list->context, name, strlen(name), &backend));
        GHAL_TRY(list_backend(list, backend, flags));
    } else {
        for (backend = list->context->backends; backend; backend = backend->next)
            if (list_unnamed(list, backend, flags) == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
                return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    }
    if (!(flags & GPUHAL_DEVICE_LIST_ALL))
        keep_default_choices(list);
    return GPUHAL_OK;
}

gpuhal_status ghal_device_list_create(gpuhal_context *context, const char *backend, uint32_t flags,
                                      gpuhal_device_list **list) {
    *list = NULL;
    GHAL_TRY(ghal_context_check(context));
    gpuhal_device_list *made = gpuhal_host_allocate(context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    made->context = context;
    gpuhal_context_retain(context);
    gpuhal_status status = fill_list(made, backend, flags);
    if (status == GPUHAL_OK)
        *list = made;
    else
        gpuhal_device_list_release(made);
    return status;
}

gpuhal_status gpuhal_device_list_create(gpuhal_context *context, const char *backend,
                                        uint32_t flags, gpuhal_device_list **list) {
    GHAL_REQUIRE_GIVEN(list);
    *list = NULL;
    GHAL_REQUIRE_GIVEN(context);
    GHAL_REQUIRE_FLAGS(flags, GPUHAL_DEVICE_LIST_ALL);
    return ghal_device_list_create(context, backend, flags, list);
}

gpuhal_status ghal_device_list_named(gpuhal_context *context, const char *name,
                                     gpuhal_device_list **list) {
    *list = NULL;
    ghal_backend *backend = NULL;
    if (name)
        GHAL_TRY(ghal_backend_find(context, name, strcspn(name, ":"), &backend));
    gpuhal_device_list *made;
    GHAL_TRY(ghal_device_list_create(
        context, backend ? backend->name : NULL,
        GPUHAL_DEVICE_LIST_ALL | GHAL_LIST_NO_MEMORY | GHAL_LIST_DEFAULT_BACKENDS, &made));
    /* The part before it may be the backend's alias, which the devices' own ids do not use. */
    const char *number = name ? strchr(name, ':') : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < made->count; i++) {
        const gpuhal_device_info *info = &made->infos[i];
        if (number ? strcmp(info->id + strlen(info->backend), number) == 0
                   : info->kind != GPUHAL_DEVICE_SOFTWARE && !info->duplicate_of[0])
            made->infos[kept++] = *info;
    }
    made->count = kept;
    if (kept) {
        *list = made;
        return GPUHAL_OK;
    }
    gpuhal_device_list_release(made);
    return number ? GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "there is no device %s: %s has %u", name,
                              backend->name, backend->device_count)
                  : GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND,
                              "%s has no device that is used unless named by its id",
                              name ? name : "this context");
}

uint32_t gpuhal_device_list_count(const gpuhal_device_list *list) {
    return list ? (uint32_t)list->count : 0;
}

const gpuhal_device_info *gpuhal_device_list_at(const gpuhal_device_list *list, uint32_t index) {
    return list && index < list->count ? &list->infos[index] : NULL;
}

void gpuhal_device_list_release(gpuhal_device_list *list) {
    if (!list || ghal_is_inherited(list->context))
        return;
    gpuhal_context *context = list->context;
    gpuhal_host_free(context, list->infos);
    gpuhal_host_free(context, list);
    gpuhal_context_release(context);
}
