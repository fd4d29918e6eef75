#include "conformance/work.h"

#include "conformance/kernel_code.h"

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
