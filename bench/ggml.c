#include "ggml.h"

#include <ctype.h>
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

/* These are what ggml's type traits hold as to_float. Unlike that struct's, their names are stable.
 */
ggml_decoder ggml_library_decoder(void *library, gpuhal_type type) {
    const char *letters = gpuhal_type_get_info(type)->name;
    char name[64] = "dequantize_row_";
    for (size_t i = 0, at = strlen(name); letters[i]; i++)
        name[at + i] = (char)(letters[i] == 'K' ? 'K' : tolower(letters[i]));
    ggml_decoder function;
    ggml_library_find(library, name, &function);
    return function;
}
