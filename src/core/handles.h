/* What stands behind the buffer, kernel, queue and command list handles. */
#ifndef GHAL_HANDLES_H
#define GHAL_HANDLES_H

#include <gpuhal/command_list.h>
#include <gpuhal/ops.h>

#include "core/driver.h"
#include "core/object.h"
#include "core/portable.h"
#include "core/spill.h"
#include "core/staged_copy.h"

struct gpuhal_buffer {
    ghal_object object;
    void *impl; /* for staging: the backend's pinned object, or NULL */
    void *mapped;
    uint64_t size;
    uint32_t flags;
    ghal_charge charge;
    void (*on_destroy)(void *user);
    void *user;
    struct ghal_mirror *mirror; /* NULL for an ordinary buffer */
    uint32_t replica;
    bool wraps;        /* the caller's host memory */
    uint64_t borrowed; /* the caller's native buffer, or zero */
    /* Around all that ops have written, where kernels overlap: its end, and its start from `size`.
     */
    _Atomic uint64_t written_end, written_depth;
    /* Set for a graph's temporary, which has no impl: the one recorder that takes it. */
    const gpuhal_queue *temporary_of;
};

/* The `destroy` of a buffer that is neither a mirror's nor a temporary. */
void ghal_buffer_destroy(ghal_object *object);

/* Names one of the library's own kernels. */
typedef struct ghal_kernel_key {
    const void *owner;
    uint32_t variant;
} ghal_kernel_key;

struct gpuhal_kernel {
    ghal_object object;
    ghal_kernel_key key;
    gpuhal_kernel *next; /* in its bucket, if it is one of the library's own */
    void *impl;
    uint32_t binding_count;
    uint32_t scalar_size;
    uint32_t local_size[3];
    bool may_divide; /* see ghal_division_handler_retain */
    char name[64];
    gpuhal_host_function function; /* the descriptor's, where the scalars spill */
    void *user;
    ghal_portable_kernel portable;
};

/* gpuhal_kernel_create for a whole descriptor, which may have the library's own flags, and scalars
 * that spill. */
gpuhal_status ghal_kernel_create(gpuhal_device *device, gpuhal_kernel_desc d,
                                 gpuhal_kernel **kernel);

gpuhal_kernel *ghal_builtin_kernel_find(gpuhal_device *device, ghal_kernel_key key);
/* Returns the device's kernel for `key`, made from `desc` unless another thread was first. */
gpuhal_status ghal_builtin_kernel_create(gpuhal_device *device, ghal_kernel_key key,
                                         const gpuhal_kernel_desc *desc, gpuhal_kernel **kernel);
void ghal_builtin_kernels_destroy(gpuhal_device *device);

/* Where a graph's recorder sends its calls. A command has been checked, and an op has not. */
typedef struct ghal_capture {
    gpuhal_status (*op)(struct ghal_capture *capture, gpuhal_op op, const void *desc);
    gpuhal_status (*command)(struct ghal_capture *capture, const gpuhal_command *command,
                             gpuhal_kernel *kernel, gpuhal_buffer *const *buffers,
                             uint32_t buffer_count);
    /* Forgets the latest commands, which no op has followed, until `count` are left. */
    void (*truncate)(struct ghal_capture *capture, size_t count);
} ghal_capture;

struct gpuhal_queue {
    atomic_uint references; /* the owner; and its events and fences, which keep only this struct */
    gpuhal_context *context;
    gpuhal_device *device;
    const gpuhal_queue_vtable *vtable;
    void *impl;
    gpuhal_command_list *list; /* set for a recorder, which has no impl */
    ghal_capture *capture;     /* set too for a graph's */
    gpuhal_queue *next;
    uint64_t fenced; /* `submitted` at its latest fence; under the device's lock */

    pthread_mutex_t lock; /* held while work is put on it */
    _Atomic uint64_t submitted;
    _Atomic uint64_t finished; /* how much of `submitted` a wait has seen end */
    atomic_bool shared;        /* the caller has the native queue, and may add work unseen */
    uint32_t untried; /* ghal_work that it has yet to take; under the lock, as are these: */
    bool guarded;
    ghal_thread_guard thread_guard;

    pthread_mutex_t op_lock; /* held through an op, whose commands share the scratch buffer */
    const char *op;
    _Atomic uint64_t op_cost; /* for its dispatches; see gpuhal_command */
    gpuhal_buffer *scratch;
    gpuhal_buffer *codebooks;
    uint32_t op_turn; /* for kernels that take turns between two builds */
    ghal_staging_ring staging_rings[GHAL_STAGING_RINGS]; /* under op_lock too */
    ghal_spill spill;

    atomic_bool has_unreported;
    ghal_failure unreported; /* met while releasing something, so owed to the next wait */
};

void ghal_queue_init(gpuhal_queue *queue, gpuhal_device *device);
void ghal_queue_deinit(gpuhal_queue *queue);
gpuhal_queue *ghal_queue_reference(gpuhal_queue *queue);
void ghal_queue_unreference(gpuhal_queue *queue);
/* Fails for a recorder or a lost device. */
gpuhal_status ghal_queue_check_live(const gpuhal_queue *queue, const char *caller);
gpuhal_status ghal_queue_drain(gpuhal_queue *queue);
void ghal_queue_saw_finish(gpuhal_queue *queue, uint64_t submitted);
/* Keeps a failure of the queue's work that no caller is there to hear. */
void ghal_queue_defer_failure(gpuhal_queue *queue, gpuhal_status status);
/* Returns and forgets such a failure. */
gpuhal_status ghal_queue_take_failure(gpuhal_queue *queue);

static inline bool ghal_queue_is_busy(const gpuhal_queue *queue) {
    return queue->shared || queue->finished < queue->submitted;
}

/* A driver may start threads at a queue's first work of each kind. A read is of none, since it can
 * hold the caller, and so its signals, for as long as the queue is busy. */
typedef enum ghal_work {
    GHAL_WORK_READ = 0,
    GHAL_WORK_DISPATCH = 1 << 0,
    GHAL_WORK_TRANSFER = 1 << 1,
    GHAL_WORK_LIST = 1 << 2,
    GHAL_WORK_RECORD = 1 << 3,
    GHAL_WORK_WAIT = 1 << 4,
} ghal_work;

/* Brackets a call that puts work on a live queue. Unlocking returns the work's serial number. */
static inline void ghal_queue_lock(gpuhal_queue *queue, ghal_work work) {
    pthread_mutex_lock(&queue->lock);
    if (queue->untried & work) {
        queue->untried &= ~(uint32_t)work;
        queue->guarded = true;
        ghal_thread_guard_begin(&queue->thread_guard);
    }
}

static inline uint64_t ghal_queue_unlock(gpuhal_queue *queue) {
    if (queue->guarded) {
        queue->guarded = false;
        ghal_thread_guard_end(&queue->thread_guard);
    }
    uint64_t serial = atomic_load_explicit(&queue->submitted, memory_order_relaxed) + 1;
    atomic_store_explicit(&queue->submitted, serial, memory_order_release);
    pthread_mutex_unlock(&queue->lock);
    return serial;
}

/* `role` names the range in the message. */
gpuhal_status ghal_check_range(const gpuhal_queue *queue, const char *role,
                               const gpuhal_buffer *buffer, uint64_t offset, uint64_t size,
                               gpuhal_access access);

/* A command in a list, with its own copy of all that it points to. */
typedef struct ghal_recorded {
    gpuhal_command command;
    const char *op;
    gpuhal_kernel *kernel;
    uint32_t buffer_count;
    gpuhal_buffer *buffers[GPUHAL_MAX_BINDINGS];
    gpuhal_range ranges[]; /* with room for one more; then the scalars */
} ghal_recorded;

struct gpuhal_command_list {
    ghal_object object;
    gpuhal_queue recorder;
    gpuhal_command **commands; /* each is the start of a ghal_recorded */
    size_t count;
    size_t capacity;
    bool sealed;
    bool stays_unbaked;
    bool uses_mirrors;
    void *impl;
};

gpuhal_status ghal_list_append(gpuhal_command_list *list, const gpuhal_command *command,
                               gpuhal_kernel *kernel, gpuhal_buffer *const *buffers,
                               uint32_t buffer_count);
void ghal_list_truncate(gpuhal_command_list *list, size_t count);
gpuhal_status ghal_list_check_runnable(const gpuhal_queue *queue, const gpuhal_command_list *list,
                                       const char *caller);
gpuhal_status ghal_queue_run(gpuhal_queue *queue, const gpuhal_command *command);

#endif
