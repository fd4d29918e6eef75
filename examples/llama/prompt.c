#include "prompt.h"

#include "common/list.h"
#include "common/random.h"

static bool take_id(const char **list, int32_t *id) {
    char item[64];
    uint64_t value = 0;
    bool is_number = cli_take_item(list, item, sizeof item) && cli_parse_number(item, &value);
    *id = (int32_t)value;
    return is_number && value <= INT32_MAX;
}

bool prompt_is_id_list(const char *list) {
    for (int32_t id; list;)
        if (!take_id(&list, &id))
            return false;
    return true;
}

static gpuhal_status check_length(size_t length, uint32_t context) {
    if (length > context)
        return gpuhal_fail(GPUHAL_ERROR_LIMIT,
                           "the prompt has %zu tokens, but the context holds %u (see --context)",
                           length, context);
    return GPUHAL_OK;
}

static gpuhal_status add_listed(const char *list, token_list *prompt) {
    for (int32_t id; list && take_id(&list, &id);)
        CLI_TRY(token_list_add(prompt, id));
    return GPUHAL_OK;
}

static gpuhal_status add_random(uint32_t count, uint32_t vocabulary, token_list *prompt) {
    uint64_t state = 1;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t bits = cli_random(&state, CLI_KNUTH_INCREMENT) >> 33;
        CLI_TRY(token_list_add(prompt, (int32_t)(bits % vocabulary)));
    }
    return GPUHAL_OK;
}

gpuhal_status prompt_read(const options *o, tokenizer *t, uint32_t vocabulary, uint32_t context,
                          token_list *prompt) {
    CLI_TRY(check_length(o->random_tokens, context));
    CLI_TRY(o->text     ? tokenizer_encode_prompt(t, span_of(o->text), prompt)
            : o->tokens ? add_listed(o->tokens, prompt)
                        : add_random(o->random_tokens, vocabulary, prompt));
    if (prompt->count == 0)
        return gpuhal_fail(GPUHAL_ERROR_INVALID_ARGUMENT, "the prompt has no tokens");
    for (size_t i = 0; i < prompt->count; i++)
        if ((uint32_t)prompt->ids[i] >= vocabulary)
            return gpuhal_fail(GPUHAL_ERROR_INVALID_ARGUMENT,
                               "token %d is outside the model's vocabulary of %u", prompt->ids[i],
                               vocabulary);
    return check_length(prompt->count, context);
}
