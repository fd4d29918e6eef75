#include "ggml.h"

#include <dlfcn.h>
#include <string.h>

gpuhal_status ggml_library_open(const char *path, void **library) {
    *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    return path && !*library ? gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "%s", dlerror()) : GPUHAL_OK;
}

void ggml_library_close(void *library) {
    if (library)
        dlclose(library);
}

bool ggml_library_find(void *library, const char *name, void *function) {
    void *symbol = library ? dlsym(library, name) : NULL;
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}
