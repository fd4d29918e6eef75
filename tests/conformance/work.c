#include "conformance/work.h"

#include "conformance/kernel_code.h"

#include <string.h>

static void append(const gpuhal_host_call *call) {
    const append_scalars *scalars = call->scalars;
    uint32_t *words = call->bindings[0];
    for (uint32_t i = call->begin[0]; i < call->end[0]; i++)
        words[i] = words[i] * 10 + scalars->digit;
}

gpuhal_kernel_desc append_desc(const fixture *f) {
    gpuhal_kernel_desc desc = {.struct_size = sizeof desc,
                               .entry = "append",
                               .function = append,
                               .binding_count = 1,
                               .scalar_size = sizeof(append_scalars)};
    take_code(f, &desc);
    return desc;
}

gpuhal_kernel *append_kernel(fixture *f) {
    gpuhal_kernel_desc desc = append_desc(f);
    return fixture_kernel(f, &desc);
}

gpuhal_status append_digit(gpuhal_queue *queue, gpuhal_kernel *kernel, guarded words,
                           uint32_t digit) {
    append_scalars scalars = {(uint32_t)(words.size / sizeof(uint32_t)), digit};
    gpuhal_binding binding = guarded_binding(words, GPUHAL_ACCESS_READ_WRITE);
    return gpuhal_queue_dispatch(
        queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel, .global_size = {scalars.count},
                           .binding_count = 1, .bindings = &binding, .scalars = &scalars,
                           .scalar_size = sizeof scalars));
}

static void advance(const gpuhal_host_call *call) {
    int32_t *position = call->bindings[0];
    uint32_t count = *(const uint32_t *)call->scalars;
    memcpy((float *)call->bindings[2] + (size_t)*position * count, call->bindings[1],
           count * sizeof(float));
    ++*position;
}

gpuhal_kernel *advance_kernel(fixture *f) {
    gpuhal_kernel_desc *desc =
        GPUHAL_DESC(gpuhal_kernel_desc, .function = advance, .entry = "advance", .binding_count = 3,
                    .scalar_size = sizeof(uint32_t), .local_size = {1});
    take_code(f, desc);
    return fixture_kernel(f, desc);
}

guarded zeroed_words(fixture *f, uint32_t count) {
    size_t size = count * sizeof(uint32_t);
    return guarded_create(f, size, fixture_allocate(f, size));
}

void assert_words(fixture *f, guarded words, uint32_t expected) {
    const uint32_t *found = guarded_download(f, words);
    for (size_t i = 0; i < words.size / sizeof *found; i++)
        if (found[i] != expected)
            fail_msg("word %zu is %u, not %u", i, found[i], expected);
}
