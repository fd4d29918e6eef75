/* The kernels in glsl/, compiled to SPIR-V. */
#include "conformance/kernel_code.h"

#include <string.h>

#ifdef WITH_SPIRV
static const uint32_t advance[] =
#include "advance.inc"
    ;
static const uint32_t append[] =
#include "append.inc"
    ;
static const uint32_t linger[] =
#include "linger.inc"
    ;
static const uint32_t locate[] =
#include "locate.inc"
    ;
static const uint32_t mix[] =
#include "mix.inc"
    ;
#endif

static const struct module {
    const char *name;
    const uint32_t *words;
    size_t size;
} modules[] = {
#ifdef WITH_SPIRV
    {"advance", advance, sizeof advance},
    {"append", append, sizeof append},
    {"linger", linger, sizeof linger},
    {"locate", locate, sizeof locate},
    {"mix", mix, sizeof mix},
#endif
    {0}};

bool take_spirv_code(const fixture *f, gpuhal_kernel_desc *desc) {
    if (f->info->dialect != GPUHAL_DIALECT_VULKAN)
        return false;
    const struct module *found = modules;
    while (found->name && strcmp(found->name, desc->entry) != 0)
        found++;
    if (!found->name)
        skip_because("the suite has no %s kernel in SPIR-V", desc->entry);
    desc->language = GPUHAL_LANGUAGE_SPIRV;
    desc->code = found->words;
    desc->code_size = found->size;
    return true;
}
