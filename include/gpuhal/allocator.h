/* Reserving device memory ahead of its use, against other threads and the user's other processes.
 * Everything here is thread-safe.
 *
 *     gpuhal_reservation held = {.struct_size = sizeof held};
 *     if (gpuhal_allocator_create(context, NULL, &allocator) ||
 *         gpuhal_allocator_reserve(allocator, GPUHAL_DESC(gpuhal_reservation_desc, .bytes = size),
 *                                  &held) ||
 *         gpuhal_device_open(context, held.device, &device))
 *         puts(gpuhal_last_error());
 *
 * A reservation takes no memory: it lowers what others are offered. The context's buffers and loads
 * on that device are then charged to it, so that nothing counts twice. It binds only programs that
 * use this library. It ends with its process, and stays with the parent across a fork: in the
 * child, calls on an inherited allocator are GPUHAL_ERROR_UNAVAILABLE, and its release does no
 * harm.
 *
 * Processes see each other through the ledger (gpuhal_context_desc.ledger_directory). Where it
 * cannot be used, reserving, committing and passing on are GPUHAL_ERROR_IO, with the cause. */
#ifndef GPUHAL_ALLOCATOR_H
#define GPUHAL_ALLOCATOR_H

#include <gpuhal/device.h>

GPUHAL_BEGIN_DECLS

typedef struct gpuhal_allocator gpuhal_allocator;

typedef struct gpuhal_allocator_desc {
    size_t struct_size;
    const char *backend; /* use this backend's devices alone. Default: all */
    uint64_t headroom;   /* bytes of each device that it never offers */
} gpuhal_allocator_desc;

/* `desc` may be NULL. */
GPUHAL_API gpuhal_status gpuhal_allocator_create(gpuhal_context *context,
                                                 const gpuhal_allocator_desc *desc,
                                                 gpuhal_allocator **allocator);
/* Adds an owner, who releases it in turn. Returns `allocator`. */
GPUHAL_API gpuhal_allocator *gpuhal_allocator_retain(gpuhal_allocator *allocator);
/* The last release ends the reservations that are left. */
GPUHAL_API void gpuhal_allocator_release(gpuhal_allocator *allocator);

GPUHAL_API gpuhal_context *gpuhal_allocator_context(const gpuhal_allocator *allocator);

/* ---- Looking ---- */

/* As gpuhal_device_list_create, but each memory_available is gpuhal_memory_stats's `available`. */
GPUHAL_API gpuhal_status gpuhal_allocator_device_list_create(gpuhal_allocator *allocator,
                                                             uint32_t flags,
                                                             gpuhal_device_list **list);

/* The best backend that has a usable device. The name lasts as long as the context. */
GPUHAL_API gpuhal_status gpuhal_allocator_default_backend(gpuhal_allocator *allocator,
                                                          const char **name);

/* The caller sets struct_size, and the library fills in what fits. Devices that share memory share
 * reservations: one GPU through two backends, or an integrated GPU and the CPU. */
typedef struct gpuhal_memory_stats {
    size_t struct_size;
    uint64_t total;     /* or GPUHAL_UNKNOWN */
    uint64_t free;      /* as the driver says, or GPUHAL_UNKNOWN */
    uint64_t reserved;  /* by all holders, and not allocated yet */
    uint64_t inherited; /* the part of that which was passed on to this process */
    /* What a request could have now, besides `inherited`. GPUHAL_UNKNOWN if the device tells
     * nothing of its memory, and then every request is granted. */
    uint64_t available;
} gpuhal_memory_stats;

/* `device` is an id such as "cuda:0", a backend for its best device, or NULL for the best of all.
 * It is not opened. */
GPUHAL_API gpuhal_status gpuhal_allocator_query_memory(gpuhal_allocator *allocator,
                                                       const char *device,
                                                       gpuhal_memory_stats *stats);

/* Owned by the library; later releases may add fields at the end. The texts may come from another
 * process: see gpuhal_escape_text. */
typedef struct gpuhal_holder {
    uint64_t id;
    uint64_t parent; /* the inherited reservation that it is charged to, or zero */
    uint64_t process;
    uint64_t bytes;
    uint64_t allocated; /* of those, by now */
    const char *device;
    const char *label;
} gpuhal_holder;

typedef void (*gpuhal_holder_visitor)(void *user, const gpuhal_holder *holder);

/* Calls `visit`, on the calling thread, for each reservation on that device's memory. */
GPUHAL_API gpuhal_status gpuhal_allocator_visit_holders(gpuhal_allocator *allocator,
                                                        const char *device,
                                                        gpuhal_holder_visitor visit, void *user);

/* ---- Reserving ---- */

enum {
    /* If what was asked for is absent, lost or full, take the best device that has room. */
    GPUHAL_RESERVE_FALLBACK = 1 << 0,
};

/* Among a backend's devices, discrete GPUs come first, and then the one with the most room. */
typedef struct gpuhal_reservation_desc {
    size_t struct_size;
    uint64_t bytes;
    const char *backend; /* the type of device. Default: the default backend */
    const char *device;  /* one device, such as "cuda:1"; a backend's name works here too */
    uint32_t flags;
    /* Nanoseconds to wait while no device that may be taken has room. A request that none could
     * ever hold fails at once. */
    uint64_t timeout;
    const char *label; /* for those who look; cut to 63 bytes. Default: the program's name */
} gpuhal_reservation_desc;

/* The caller sets struct_size, and the library fills in what fits. */
typedef struct gpuhal_reservation {
    size_t struct_size;
    uint64_t id; /* from 1 to 2^53, and unique across processes */
    char device[48];
    bool fell_back;
    uint64_t bytes;
} gpuhal_reservation;

/* Without room it is GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, and the message gives the bytes needed and
 * what each device had. */
GPUHAL_API gpuhal_status gpuhal_allocator_reserve(gpuhal_allocator *allocator,
                                                  const gpuhal_reservation_desc *desc,
                                                  gpuhal_reservation *reservation);

/* For these three, an id that this allocator does not hold is GPUHAL_ERROR_NOT_FOUND. */

/* Buffers that drew on it stay as they are. */
GPUHAL_API gpuhal_status gpuhal_allocator_end_reservation(gpuhal_allocator *allocator, uint64_t id);

/* Says how much of it is allocated outside the library now, in all. Raise the figure after
 * allocating, and lower it before freeing. Host memory counts once it is written, and the pages of
 * a mapped file never do, since the system goes on calling them free. After GPUHAL_ERROR_IO the
 * figure is kept, and published once the ledger works again. */
GPUHAL_API gpuhal_status gpuhal_allocator_commit(gpuhal_allocator *allocator, uint64_t id,
                                                 uint64_t bytes);

/* A list of reservations' ids, in decimal with commas between. gpuhal_context_create refuses an
 * unknown one. One that ends while its heir runs only stops being offered. */
#define GPUHAL_INHERIT_VARIABLE "GPUHAL_RESERVATIONS"

/* Lets it outlast an exec, and be used by programs whose GPUHAL_INHERIT_VARIABLE has its id.
 * That leaves one descriptor open across exec. GPUHAL_ERROR_UNAVAILABLE if the ledger is off. */
GPUHAL_API gpuhal_status gpuhal_allocator_pass_on(gpuhal_allocator *allocator, uint64_t id);

GPUHAL_END_DECLS
#endif
