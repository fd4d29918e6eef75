#include "support/bytes.h"

#include <stdlib.h>
#include <string.h>

void bytes_append(byte_buffer *buffer, const void *data, size_t size) {
    if (!buffer->data || buffer->size + size > buffer->capacity) {
        buffer->capacity = 2 * buffer->size + size + 1;
        uint8_t *moved = realloc(buffer->data, buffer->capacity);
        if (!moved)
            abort();
        buffer->data = moved;
    }
    if (data)
        memcpy(buffer->data + buffer->size, data, size);
    else
        memset(buffer->data + buffer->size, 0, size);
    buffer->size += size;
}

void bytes_free(byte_buffer *buffer) {
    free(buffer->data);
    *buffer = (byte_buffer){0};
}
