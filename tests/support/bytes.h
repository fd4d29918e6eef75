/* A run of bytes that grows. All zero is an empty one. */
#ifndef TEST_BYTES_H
#define TEST_BYTES_H

#include <stddef.h>
#include <stdint.h>

typedef struct byte_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} byte_buffer;

/* NULL `data` appends zeros. */
void bytes_append(byte_buffer *buffer, const void *data, size_t size);
void bytes_free(byte_buffer *buffer);

#endif
