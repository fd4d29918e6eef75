/* Two buffers may be the same memory, where one of them wraps or borrows it. */
#ifndef GHAL_ALIASES_H
#define GHAL_ALIASES_H

#include "core/handles.h"

/* Whether two buffers of one device have any byte in common. If so, `origins` gets where each
 * starts in the memory that holds both. */
bool ghal_buffers_alias(const gpuhal_buffer *a, const gpuhal_buffer *b, uint64_t origins[2]);

#endif
