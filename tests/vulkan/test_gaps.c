/* Sharing a block of memory among buffers. */
#include "backends/vulkan/gaps.h"
#include "support/check.h"
#include "support/random.h"

enum { BLOCK = 64 << 20, SPANS = 300 };

static void assert_tiled(const vulkan_span *start) {
    uint64_t end = 0;
    for (const vulkan_span *span = start; span; span = span->after) {
        assert_int_equal(span->offset, end);
        end += span->size + span->gap;
    }
    assert_int_equal(end, BLOCK);
}

static void spans_never_overlap_and_gaps_join_again(void **state) {
    (void)state;
    static vulkan_span spans[SPANS];
    bool taken[SPANS] = {0};
    vulkan_gaps gaps = {0};
    vulkan_span start = {0};
    ghal_vulkan_set_gap(&gaps, &start, BLOCK);
    uint64_t seed = 1;
    for (int turn = 0; turn < 20000; turn++) {
        uint64_t i = random_below(&seed, SPANS);
        uint64_t size = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 21));
        uint64_t alignment = UINT64_C(1) << random_below(&seed, 17);
        if (taken[i]) {
            ghal_vulkan_return_span(&gaps, &spans[i]);
        } else {
            assert_true(ghal_vulkan_take_span(&gaps, size, alignment, &spans[i]));
            assert_true(spans[i].size >= size && spans[i].offset % alignment == 0 &&
                        spans[i].offset % VULKAN_SPAN_UNIT == 0);
        }
        taken[i] = !taken[i];
        assert_tiled(&start);
    }
    for (int i = 0; i < SPANS; i++)
        if (taken[i])
            ghal_vulkan_return_span(&gaps, &spans[i]);
    assert_null(start.after);
    assert_int_equal(start.gap, BLOCK);
}

static void a_block_fills_to_its_end_and_a_hole_is_used_again(void **state) {
    (void)state;
    vulkan_span spans[5];
    vulkan_gaps gaps = {0};
    vulkan_span start = {0};
    ghal_vulkan_set_gap(&gaps, &start, BLOCK);
    for (int i = 0; i < 5; i++)
        assert_int_equal(ghal_vulkan_take_span(&gaps, BLOCK / 4, 256, &spans[i]), i < 4);
    ghal_vulkan_return_span(&gaps, &spans[1]);
    assert_true(ghal_vulkan_take_span(&gaps, BLOCK / 4, 256, &spans[4]));
    assert_int_equal(spans[4].offset, BLOCK / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_never_overlap_and_gaps_join_again),
        cmocka_unit_test(a_block_fills_to_its_end_and_a_hole_is_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
