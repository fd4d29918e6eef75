/* Runs a workgroup's threads on one host thread. A fiber runs threads until one meets a barrier,
 * and then another fiber goes on with the rest. swapcontext would make a system call each time. */
#include "metal/fake.h"

#include <stdlib.h>
#include <ucontext.h>

enum { STACK_SIZE = 32 << 10 };

typedef struct fiber {
    void *resume[5];
    void *stack; /* NULL until it has started */
    bool at_barrier;
} fiber;

typedef struct workgroup {
    const compiled_kernel *kernel;
    invocation *call; /* a kernel takes its arguments at once, so all the threads share it */
    unsigned count;
    unsigned started;
    bool backwards; /* every other one is, to show up a kernel that counts on an order */
    void *scheduler[5];
    fiber *current;
    fiber fibers[FAKE_MOST_THREADS];
} workgroup;

static _Thread_local workgroup *own;

__attribute__((noinline)) static void jump(void **to) {
    __builtin_longjmp(to, 1);
}

__attribute__((noinline)) static void transfer(void **from, void **to) {
    if (!__builtin_setjmp(from))
        jump(to);
}

static void place_thread(invocation *call, unsigned index) {
    call->thread_index_in_threadgroup[0] = index;
    for (int axis = 0; axis < 3; axis++) {
        unsigned width = call->threads_per_threadgroup[axis];
        call->thread_position_in_threadgroup[axis] = index % width;
        call->thread_position_in_grid[axis] = call->threadgroup_position_in_grid[axis] * width +
                                              call->thread_position_in_threadgroup[axis];
        index /= width;
    }
}

static void run_threads(void) {
    workgroup *group = own;
    for (;;) {
        while (group->started < group->count) {
            unsigned turn = group->started++;
            place_thread(group->call, group->backwards ? group->count - 1 - turn : turn);
            group->kernel->run(group->call);
        }
        group->current->at_barrier = false;
        transfer(group->current->resume, group->scheduler);
    }
}

void fake_barrier(void) {
    own->current->at_barrier = true;
    transfer(own->current->resume, own->scheduler);
}

__attribute__((noinline)) static void enter_new_stack(fiber *fresh) {
    ucontext_t context;
    fresh->stack = malloc(STACK_SIZE);
    VALIDATE(fresh->stack && getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = fresh->stack, .ss_size = STACK_SIZE};
    context.uc_link = NULL;
    makecontext(&context, run_threads, 0);
    setcontext(&context);
}

__attribute__((noinline)) static void start(workgroup *group) {
    if (!__builtin_setjmp(group->scheduler))
        enter_new_stack(group->current);
}

/* Returns whether it stopped at a barrier. */
static bool resume(workgroup *group, unsigned index) {
    group->current = &group->fibers[index];
    if (group->current->stack)
        transfer(group->scheduler, group->current->resume);
    else
        start(group);
    return group->current->at_barrier;
}

static void run_workgroup(workgroup *group) {
    unsigned waiting = 0;
    for (group->started = 0; group->started < group->count;)
        waiting += resume(group, waiting);
    while (waiting) {
        bool every_thread_meets_the_barrier = waiting == group->count;
        VALIDATE(every_thread_meets_the_barrier);
        waiting = 0;
        for (unsigned i = 0; i < group->count; i++)
            waiting += resume(group, i);
    }
    group->backwards = !group->backwards;
}

void fake_run_grid(const compiled_kernel *kernel, invocation *call) {
    if (!own)
        own = calloc(1, sizeof *own);
    VALIDATE(own);
    const unsigned *size = call->threads_per_threadgroup;
    own->kernel = kernel;
    own->call = call;
    own->count = size[0] * size[1] * size[2];
    unsigned *at = call->threadgroup_position_in_grid;
    for (at[2] = 0; at[2] < call->threadgroups_per_grid[2]; at[2]++)
        for (at[1] = 0; at[1] < call->threadgroups_per_grid[1]; at[1]++)
            for (at[0] = 0; at[0] < call->threadgroups_per_grid[0]; at[0]++)
                run_workgroup(own);
}

void fake_free_fibers(void) {
    for (unsigned i = 0; own && i < FAKE_MOST_THREADS; i++)
        free(own->fibers[i].stack);
    free(own);
    own = NULL;
}
