/* A sample with the names and keys of a transformer, for tests that share out its layers. */
#ifndef TEST_LAYERED_MODEL_H
#define TEST_LAYERED_MODEL_H

#include "support/sample_model.h"

enum {
    LAYERS = 6,
    WIDTH = 64,
    VOCABULARY = 100,
    LAYER_BYTES = WIDTH * 4 + WIDTH * 40 * 4,
    TABLE_BYTES = WIDTH * VOCABULARY * 4,
    SHARED_BYTES = 256,
    CACHE_BYTES = 2 * 2 * 16 * 2 * 128, /* keys and values, heads, their size, F16, context */
};

/* Saved already. If it is tied, its embeddings are its output too. */
sample_model *layered_model(bool tied, bool with_keys);
void add_f32(sample_model *sample, const char *name, uint64_t columns, uint64_t rows);

/* The state is one that is not tied, with keys. */
#define LAYERED_TEST(function) \
    cmocka_unit_test_setup_teardown(function, layered_set_up, layered_tear_down)
int layered_set_up(void **state);
int layered_tear_down(void **state);

/* `pattern` has a mark for each tensor that the model holds. */
void assert_holds(gpuhal_model *model, const sample_model *sample, const char *pattern);

#endif
