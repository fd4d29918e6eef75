#include "backends/common/code.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

char *ghal_source_with_constants(gpuhal_context *context, const gpuhal_kernel_desc *desc,
                                 size_t *size) {
    enum { ROOM_PER_LINE = 48 };
    size_t room = desc->code_size + ROOM_PER_LINE;
    for (uint32_t i = 0; i < desc->constant_count; i++)
        room += strlen(desc->constants[i].name) + ROOM_PER_LINE;
    char *text = gpuhal_host_allocate(context, room);
    if (!text)
        return NULL;
    size_t used = 0;
    for (uint32_t i = 0; i < desc->constant_count; i++)
        used += (size_t)snprintf(text + used, room - used, "#define %s (%" PRId64 ")\n",
                                 desc->constants[i].name, desc->constants[i].value);
    used += (size_t)snprintf(text + used, room - used, "#line 1\n");
    memcpy(text + used, desc->code, desc->code_size);
    *size = used + desc->code_size;
    return text;
}
