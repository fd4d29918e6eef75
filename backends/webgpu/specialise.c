#include "backends/webgpu/specialise.h"

#include "backends/common/spirv.h"

#include <string.h>

/* What is known of an id. */
typedef struct fact {
    uint32_t value; /* of a constant */
    bool is_float;  /* a type */
    bool is_false;
    bool is_skipped; /* a block that an `if` never enters */
    bool is_called;
} fact;

static uint32_t *put(uint32_t *out, const uint32_t *instruction) {
    uint32_t count = spirv_length(instruction);
    return (uint32_t *)memmove(out, instruction, count * sizeof *out) + count;
}

/* A decoder's call in a skipped block becomes any float; wgpu mishandles OpUndef there. */
static uint32_t *fold(uint32_t *out, const uint32_t *at, const uint32_t *end, uint32_t variant,
                      fact *facts) {
    uint32_t variant_id = 0;
    for (bool skipped = false; at < end; at += spirv_length(at)) {
        uint32_t op = spirv_opcode(at);
        if (op == OP_CONSTANT)
            facts[at[2]].value = at[3];
        else if (op == OP_BRANCH_CONDITIONAL)
            facts[at[2]].is_skipped = facts[at[1]].is_false;
        else if (op == OP_TYPE_FLOAT)
            facts[at[1]].is_float = true;
        else if (op == OP_LABEL)
            skipped = facts[at[1]].is_skipped;

        if (op == OP_SPEC_CONSTANT) {
            variant_id = at[2];
            facts[variant_id].value = variant;
            out = put(out, (uint32_t[]){4u << 16 | OP_CONSTANT, at[1], at[2], variant});
        } else if (op == OP_SPEC_CONSTANT_OP && at[3] == OP_I_EQUAL) {
            facts[at[2]].is_false = facts[at[4]].value != facts[at[5]].value;
            op = facts[at[2]].is_false ? OP_CONSTANT_FALSE : OP_CONSTANT_TRUE;
            out = put(out, (uint32_t[]){3u << 16 | op, at[1], at[2]});
        } else if (op == OP_FUNCTION_CALL && skipped && facts[at[1]].is_float) {
            out = put(out, (uint32_t[]){4u << 16 | OP_CONVERT_U_TO_F, at[1], at[2], variant_id});
        } else if (!spirv_sets_spec_id(at)) {
            out = put(out, at);
        }
    }
    return out;
}

/* Returns whether it found a function that was not known to be called. */
static bool follow_calls(const uint32_t *at, const uint32_t *end, fact *facts) {
    bool found = false;
    for (bool live = false; at < end; at += spirv_length(at)) {
        if (spirv_opcode(at) == OP_ENTRY_POINT)
            facts[at[2]].is_called = true;
        else if (spirv_opcode(at) == OP_FUNCTION)
            live = facts[at[2]].is_called;
        else if (spirv_opcode(at) == OP_FUNCTION_CALL && live && !facts[at[3]].is_called)
            found = facts[at[3]].is_called = true;
    }
    return found;
}

static uint32_t *drop_uncalled(uint32_t *out, const uint32_t *end, const fact *facts) {
    bool kept = true;
    for (const uint32_t *at = out, *next; at < end; at = next) {
        next = at + spirv_length(at);
        if (spirv_opcode(at) == OP_FUNCTION)
            kept = facts[at[2]].is_called;
        if (kept)
            out = put(out, at);
    }
    return out;
}

gpuhal_status ghal_webgpu_specialise(gpuhal_context *context, const gpuhal_kernel_desc *desc,
                                     uint32_t **words, uint32_t *count) {
    const uint32_t *module = desc->code;
    size_t size = desc->code_size / sizeof *module;
    *words =
        gpuhal_host_allocate(context, desc->code_size + module[SPIRV_BOUND_WORD] * sizeof(fact));
    if (!*words)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    fact *facts = (fact *)(*words + size);
    uint32_t *first = (uint32_t *)memcpy(*words, module, SPIRV_HEADER_WORDS * sizeof *module) +
                      SPIRV_HEADER_WORDS;
    uint32_t variant = desc->constant_count ? (uint32_t)desc->constants[0].value : 0;
    const uint32_t *end = fold(first, module + SPIRV_HEADER_WORDS, module + size, variant, facts);
    while (follow_calls(first, end, facts))
        continue;
    *count = (uint32_t)(drop_uncalled(first, end, facts) - *words);
    return GPUHAL_OK;
}
