/* Bringing in the pages of a mapped file, or of new memory, ahead of their use. */
#ifndef GHAL_PAGES_H
#define GHAL_PAGES_H

#include <stddef.h>

enum { GHAL_HUGE_PAGE_SIZE = 2 << 20 };

size_t ghal_page_size(void);

/* A hint, for the whole huge pages within memory that is not yet touched. */
void ghal_advise_huge_pages(void *memory, size_t size);

typedef enum ghal_populate_result {
    GHAL_POPULATED,
    GHAL_POPULATE_FAULTED,     /* reading the range would raise SIGBUS */
    GHAL_POPULATE_UNAVAILABLE, /* use ghal_touch_pages */
} ghal_populate_result;

/* Asks the kernel to do it, which raises no signal. */
ghal_populate_result ghal_populate_pages(const void *memory, size_t size);

/* Reads a byte of each page. */
void ghal_touch_pages(const void *memory, size_t size);

/* Makes the system give new memory its pages now, so that they count as used. */
void ghal_claim_pages(void *memory, size_t size);

#endif
