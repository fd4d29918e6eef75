/* The gpuhal command on Windows. */
#include "support/allocator_rig.h"
#include "support/gguf_writer.h"

#include "processes.h"

#include <string.h>

enum { HEIR_STATUS = 42 };

static const char *const awkward_words[] = {"two words", "", "a\"b", "c\\\\\"d", "e f\\", "g\\h"};

static char inherited_ids[64];

/* Runs before check.c clears the variable. */
__attribute__((constructor(101))) static void keep_inherited_ids(void) {
    GetEnvironmentVariableA(GPUHAL_INHERIT_VARIABLE, inherited_ids, sizeof inherited_ids);
}

static int inherit(int count, char **words) {
    setenv(GPUHAL_INHERIT_VARIABLE, inherited_ids, 1);
    if (count != 1 + ARRAYSIZE(awkward_words))
        return 1;
    for (int i = 1; i < count; i++)
        if (strcmp(words[i], awkward_words[i - 1]) != 0)
            return 2;
    gpuhal_context *context;
    allocator_rig rig = {0};
    assert_ok(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .ledger_directory = words[0]),
                                    &context));
    assert_ok(gpuhal_allocator_create(context, NULL, &rig.allocator));
    return status_of(&rig, "cpu:0").inherited == MIB ? HEIR_STATUS : 3;
}

static void reserve_passes_on_the_words_the_memory_and_the_status(void **state) {
    (void)state;
    test_path ledger = scratch_path("heirs");
    setenv("GPUHAL_LEDGER_DIR", ledger.text, 1);
    HANDLE tool =
        start("\"%s\" reserve 1M --device cpu -- \"%s\" inherit \"%s\" %s", GPUHAL_TOOL, own_path(),
              ledger.text, "\"two words\" \"\" a\\\"b c\\\\\\\\\\\"d \"e f\\\\\" g\\h");
    assert_int_equal(await_status(tool), HEIR_STATUS);
    assert_int_equal(
        await_status(start("\"%s\" reserve 1M --device cpu -- no-such-program", GPUHAL_TOOL)), 1);
    setenv("GPUHAL_LEDGER_DIR", "", 1);
    remove_ledger("heirs");
}

static void the_tool_writes_a_model_and_loads_it(void **state) {
    (void)state;
    test_path model = scratch_path("a model.gguf");
    assert_int_equal(await_status(start("\"%s\" synth tiny \"%s\"", GPUHAL_TOOL, model.text)), 0);
    assert_int_equal(await_status(start("\"%s\" dump \"%s\" blk.0.attn_k.weight -o \"%s\"",
                                        GPUHAL_TOOL, model.text, model.text)),
                     1);
    assert_int_equal(
        await_status(start("\"%s\" load \"%s\" --device cpu --verify", GPUHAL_TOOL, model.text)),
        0);
}

int main(int argc, char **argv) {
    if (argc > 2)
        return inherit(argc - 2, argv + 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reserve_passes_on_the_words_the_memory_and_the_status),
        cmocka_unit_test(the_tool_writes_a_model_and_loads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
