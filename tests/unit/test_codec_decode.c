/* The decoders on every instruction set, against scripts/make_codec_vectors.py's values. */
#include "platform/pages.h"
#include "support/check.h"

#include "codec/decode.h"
#include "kernels/dialects/host_half.h"
#include "platform/numbers.h"
#include "support/random.h"
#include "support/weights.h"

#include "kernels/dialects/host_lanes.h"
#include "kernels/formats/decoders.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define FOR_EACH_ISA(isa)                                   \
    for (ghal_isa isa = 0; (isa) < GHAL_ISA_COUNT; (isa)++) \
        if (ghal_isa_available(isa))

typedef struct decode_record {
    uint32_t type, count;
    uint64_t digest;
    uint32_t listed[256];
} decode_record;

static uint32_t canonical_bits(float value) {
    return isnan(value) ? 0x7fc00000 : ghal_float_bits(value);
}

static void check_record(const decode_record *record, ghal_isa isa) {
    const gpuhal_type_info *info = gpuhal_type_get_info(record->type);
    size_t size = (size_t)record->count / info->block_weights * info->block_bytes;
    uint8_t *blocks = test_malloc(size);
    float *values = test_malloc(record->count * sizeof *values);
    random_bytes(&(uint64_t){record->type}, blocks, size);
    ghal_decode_with(isa, info->type, blocks, record->count, 1, GPUHAL_TYPE_F32, values);
    uint64_t digest = 0;
    for (uint64_t i = 0; i < record->count; i++) {
        if (i < 256 && canonical_bits(values[i]) != record->listed[i])
            fail_msg("%s on %s: weight %d is %a, not %a", info->name, ghal_isa_name(isa), (int)i,
                     values[i], float_from_bits(record->listed[i]));
        digest += canonical_bits(values[i]) * (2 * i + 1);
    }
    if (digest != record->digest)
        fail_msg("%s on %s: a later weight differs", info->name, ghal_isa_name(isa));
    test_free(blocks);
    test_free(values);
}

static void every_type_matches_the_reference(void **state) {
    (void)state;
    FILE *file = fopen("data/decode.bin", "rb");
    assert_non_null(file);
    uint64_t seen = 0;
    for (decode_record record; fread(&record, sizeof record, 1, file) == 1;) {
        FOR_EACH_ISA(isa) {
            check_record(&record, isa);
        }
        seen |= UINT64_C(1) << record.type;
    }
    fclose(file);
    for (size_t i = 0; i < WEIGHT_TYPE_COUNT; i++)
        assert_true(seen >> weight_types[i] & 1);
}

/* With a last piece that is not full, and a scale. */
static void every_output_is_the_rounded_f32(void **state) {
    (void)state;
    enum { COUNT = 2304 };
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        gpuhal_type type = weight_types[t];
        size_t count = COUNT - (gpuhal_type_get_info(type)->block_weights == 1 ? 3 : 0);
        test_weights weights = weights_make(type, count, 1, t);
        FOR_EACH_ISA(isa) {
            for (int factor = 1; factor >= -2; factor -= 3) {
                float f32[COUNT], scale = (float)factor * weights.scale;
                uint16_t f16[COUNT], bf16[COUNT];
                ghal_decode_with(isa, type, weights.data, count, scale, GPUHAL_TYPE_F32, f32);
                ghal_decode_with(isa, type, weights.data, count, scale, GPUHAL_TYPE_F16, f16);
                ghal_decode_with(isa, type, weights.data, count, scale, GPUHAL_TYPE_BF16, bf16);
                for (size_t i = 0; i < count; i++) {
                    assert_true(f32[i] == (float)factor * weights.values[i]);
                    assert_int_equal(f16[i], ghal_round_to_f16(f32[i]));
                    assert_int_equal(bf16[i], ghal_round_to_bf16(f32[i]));
                }
            }
        }
        weights_free(&weights);
    }
}

/* The bytes around the output must stay as they were, too. */
static void check_past_cache(gpuhal_type type, const void *blocks, size_t count, float scale,
                             gpuhal_type output_type, size_t offset) {
    _Alignas(64) uint8_t expected[2400 * sizeof(float)], actual[sizeof expected];
    memset(expected, 0xa5, sizeof expected);
    memset(actual, 0xa5, sizeof actual);
    ghal_decode(type, blocks, count, scale, output_type, expected + offset);
    ghal_decode_past_cache(type, blocks, count, scale, output_type, actual + offset);
    if (memcmp(expected, actual, sizeof actual) != 0)
        fail_msg("%zu of %s to %s, times %g, at offset %zu", count,
                 gpuhal_type_get_info(type)->name, gpuhal_type_get_info(output_type)->name, scale,
                 offset);
}

/* Only aligned output takes the streaming stores, and a ragged end takes plain ones. */
static void decoding_past_the_cache_gives_the_same_bytes(void **state) {
    (void)state;
    static const gpuhal_type outputs[] = {GPUHAL_TYPE_F32, GPUHAL_TYPE_F16, GPUHAL_TYPE_BF16};
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        const gpuhal_type type = weight_types[t];
        const size_t block = gpuhal_type_get_info(type)->block_weights;
        const size_t counts[] = {0, block, block == 1 ? 2301 : 2304};
        test_weights weights = weights_make(type, counts[2], 1, t);
        for (size_t o = 0; o < GHAL_COUNT(outputs); o++) {
            for (size_t c = 0; c < GHAL_COUNT(counts); c++) {
                for (size_t offset = 32; offset <= 64; offset += 4) {
                    check_past_cache(type, weights.data, counts[c], 1, outputs[o], offset);
                    check_past_cache(type, weights.data, counts[c], -0.3f, outputs[o], offset);
                }
            }
        }
        weights_free(&weights);
    }
}

/* Around the midpoint of each pair of neighbours, the last pair being the largest and infinity. */
static void check_rounding(ghal_isa isa, gpuhal_type type, uint16_t infinity) {
    for (uint16_t low = 0; low < infinity; low++) {
        uint16_t pair[2] = {low, low + 1 < infinity ? low + 1 : low - 1}, rounded[8];
        float ends[2];
        ghal_decode_with(isa, type, pair, 2, 1, GPUHAL_TYPE_F32, ends);
        float tie = ends[0] + fabsf(ends[1] - ends[0]) / 2;
        float values[8] = {ends[0], nextafterf(tie, 0), tie, nextafterf(tie, INFINITY)};
        for (int i = 0; i < 4; i++)
            values[4 + i] = -values[i];
        ghal_decode_with(isa, GPUHAL_TYPE_F32, values, 8, 1, type, rounded);
        const int expected[4] = {low, low, low + low % 2, low + 1};
        for (int i = 0; i < 8; i++)
            assert_int_equal(rounded[i], expected[i % 4] | i / 4 << 15);
    }
    const uint32_t special[8] = {0x7f800000, 0xff800000, 0x7f7fffff, 0x7f800001, 0xffffffff};
    uint16_t rounded[8];
    ghal_decode_with(isa, GPUHAL_TYPE_F32, special, 8, 1, type, rounded);
    assert_int_equal(rounded[0], infinity);
    assert_int_equal(rounded[1], infinity | 0x8000);
    assert_int_equal(rounded[2], infinity);
    assert_true((rounded[3] & 0x7fff) > infinity && (rounded[4] & 0x7fff) > infinity);
}

static void rounding_is_to_nearest_even(void **state) {
    (void)state;
    FOR_EACH_ISA(isa) {
        check_rounding(isa, GPUHAL_TYPE_F16, 0x7c00);
        check_rounding(isa, GPUHAL_TYPE_BF16, 0x7f80);
    }
}

static float first_weight(gpuhal_type type, const uint8_t *block) {
#define FIRST_WEIGHT(NAME, name, ...) \
    if (type == GPUHAL_TYPE_##NAME)   \
        return DECODE1(name, block, 0);
    GPUHAL_WEIGHT_TYPES(FIRST_WEIGHT)
    return NAN;
}

static void a_decoder_stays_inside_its_block(void **state) {
    (void)state;
    size_t page = ghal_page_size();
    uint8_t *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        const gpuhal_type_info *info = gpuhal_type_get_info(weight_types[t]);
        test_weights weights = weights_make(info->type, info->block_weights, 1, t);
        uint8_t *places[] = {pages + page, pages + 2 * page - info->block_bytes};
        for (int i = 0; i < 2; i++) {
            memcpy(places[i], weights.data, info->block_bytes);
            assert_true(first_weight(info->type, places[i]) * weights.scale == weights.values[0]);
            FOR_EACH_ISA(isa) {
                float values[256];
                ghal_decode_with(isa, info->type, places[i], info->block_weights, weights.scale,
                                 GPUHAL_TYPE_F32, values);
                assert_memory_equal(values, weights.values, info->block_weights * sizeof *values);
            }
        }
        weights_free(&weights);
    }
    munmap(pages, 3 * page);
}

static void random_weights_are_of_a_sensible_size(void **state) {
    (void)state;
    for (size_t t = 0; t < WEIGHT_TYPE_COUNT; t++) {
        test_weights weights = weights_make(weight_types[t], 1024, 4, 7);
        double squares = 0;
        for (size_t i = 0; i < 4096; i++)
            squares += weights.values[i] * weights.values[i];
        assert_true(sqrt(squares / 4096) > 0.02 && sqrt(squares / 4096) < 0.1);
        weights_free(&weights);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_matches_the_reference),
        cmocka_unit_test(every_output_is_the_rounded_f32),
        cmocka_unit_test(decoding_past_the_cache_gives_the_same_bytes),
        cmocka_unit_test(rounding_is_to_nearest_even),
        cmocka_unit_test(a_decoder_stays_inside_its_block),
        cmocka_unit_test(random_weights_are_of_a_sensible_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
