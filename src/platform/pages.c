#include "platform/pages.h"

#include <errno.h>
#include <stdint.h>

#ifdef _WIN32
#include "platform/windows/system.h"
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#if defined(__linux__) && !defined(MADV_POPULATE_READ)
#define MADV_POPULATE_READ 22 /* since Linux 5.14; older kernels refuse it */
#endif

size_t ghal_page_size(void) {
#ifdef _WIN32
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwPageSize;
#else
    return (size_t)sysconf(_SC_PAGESIZE);
#endif
}

ghal_populate_result ghal_populate_pages(const void *memory, size_t size) {
#ifdef MADV_POPULATE_READ
    size_t before = (uintptr_t)memory % ghal_page_size();
    if (madvise((char *)memory - before, before + size, MADV_POPULATE_READ) == 0)
        return GHAL_POPULATED;
    if (errno == EFAULT || errno == EHWPOISON)
        return GHAL_POPULATE_FAULTED;
#else
    (void)memory;
    (void)size;
#endif
    return GHAL_POPULATE_UNAVAILABLE;
}

void ghal_touch_pages(const void *memory, size_t size) {
    const volatile char *bytes = memory;
    size_t page = ghal_page_size();
    for (size_t at = 0; at < size; at += page - ((uintptr_t)memory + at) % page)
        (void)bytes[at];
}

void ghal_claim_pages(void *memory, size_t size) {
    volatile char *bytes = memory;
    size_t page = ghal_page_size();
    for (size_t at = 0; at < size; at += page - ((uintptr_t)memory + at) % page)
        bytes[at] = (char)0xff;
}

void ghal_advise_huge_pages(void *memory, size_t size) {
#ifdef MADV_HUGEPAGE
    size_t lead = -(uintptr_t)memory % GHAL_HUGE_PAGE_SIZE;
    if (size >= lead + GHAL_HUGE_PAGE_SIZE)
        madvise((char *)memory + lead, (size - lead) / GHAL_HUGE_PAGE_SIZE * GHAL_HUGE_PAGE_SIZE,
                MADV_HUGEPAGE);
#else
    (void)memory;
    (void)size;
#endif
}
