/* What the fake passes to a kernel that compile.py has built. It is both C and C++. */
#ifndef TEST_METAL_INVOCATION_H
#define TEST_METAL_INVOCATION_H

/* The fields are named after Metal's attributes. */
typedef struct invocation {
    void *buffer[31];
    void *threadgroup_memory;
    unsigned threadgroups_per_grid[3];
    unsigned threads_per_threadgroup[3];
    unsigned threadgroup_position_in_grid[3];
    unsigned thread_position_in_threadgroup[3];
    unsigned thread_position_in_grid[3];
    unsigned thread_index_in_threadgroup[3];
} invocation;

/* A module has one for each kernel, named "kernel_" and then the kernel's name. */
typedef struct compiled_kernel {
    void (*run)(const invocation *call);
    unsigned buffer_count;
    unsigned last_buffer_size; /* the size of what the last buffer's parameter points to */
    unsigned declared_shared_size;
} compiled_kernel;

#endif
