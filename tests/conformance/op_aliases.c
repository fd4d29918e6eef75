/* Two buffers over the same memory overlap as two views of one buffer do. */
#include "conformance/op_case.h"

#include <string.h>

/* SHIFT is a multiple of every device's alignment, and holds several rows. */
enum { SIZE = 16384, SHIFT = 4096, COLUMNS = 64, ROW = COLUMNS * sizeof(float) };

/* `second` is `first` from byte `shift` on. */
typedef struct pair {
    gpuhal_buffer *first, *second;
    uint64_t shift;
} pair;

static gpuhal_buffer *make_buffer(fixture *f, const gpuhal_buffer_desc *desc) {
    gpuhal_buffer *buffer;
    assert_ok(gpuhal_buffer_create(f->device, desc, &buffer));
    return fixture_own_buffer(f, buffer);
}

static gpuhal_buffer *wrap(fixture *f, char *memory, uint64_t size) {
    if (!(f->info->features & GPUHAL_FEATURE_HOST_IMPORT))
        skip_because("the device cannot wrap host memory");
    return make_buffer(f, GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .host_memory = memory));
}

static gpuhal_buffer *borrow(fixture *f, uint64_t native, uint64_t size) {
    if (!native)
        skip_because("the device's buffers have no native form");
    return make_buffer(f, GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .native = native));
}

/* Drivers import whole pages, so those have to be the test's own. */
static char *allocate_pages(fixture *f) {
    enum { PAGE = 1 << 16 };
    char *memory = fixture_allocate(f, (size_t)2 * PAGE);
    return memory + -(uintptr_t)memory % PAGE;
}

static char *mapping_of(gpuhal_buffer *buffer) {
    void *memory;
    assert_ok(gpuhal_buffer_map(buffer, &memory));
    return memory;
}

static gpuhal_view row_at(gpuhal_buffer *buffer, uint64_t offset) {
    return gpuhal_view_1d(buffer, offset, GPUHAL_TYPE_F32, COLUMNS);
}

static gpuhal_status triple(fixture *f, gpuhal_view input, gpuhal_view output) {
    return gpuhal_op_elementwise(f->queue,
                                 GPUHAL_DESC(gpuhal_elementwise_desc, .scale = 3, .a = input,
                                             .kind = GPUHAL_ELEMENTWISE_SCALE, .output = output));
}

#define assert_overlaps(call) assert_fails(call, GPUHAL_ERROR_INVALID_ARGUMENT, "overlap")

static void check_refusals(fixture *f, pair p) {
    assert_overlaps(triple(f, row_at(p.first, p.shift + ROW - 4), row_at(p.second, 0)));
    assert_overlaps(triple(f, row_at(p.second, 4), row_at(p.first, p.shift)));
    assert_overlaps(gpuhal_op_convert(f->queue, GPUHAL_DESC(gpuhal_convert_desc,
                                                            .input = row_at(p.first, p.shift),
                                                            .output = row_at(p.second, 0))));
    assert_overlaps(gpuhal_queue_copy(f->queue, p.first, p.shift + 4, p.second, 0, ROW));
    assert_overlaps(gpuhal_queue_copy(f->queue, p.second, 4, p.first, p.shift, ROW));

    gpuhal_weight *weight =
        fixture_weight(f, GPUHAL_DESC(gpuhal_weight_desc, .type = GPUHAL_TYPE_F32, .rank = 2,
                                      .shape = {4, COLUMNS}, .buffer = p.first, .offset = p.shift));
    gpuhal_view input = gpuhal_view_1d(fixture_buffer(f, ROW, 0), 0, GPUHAL_TYPE_F32, 4);
    assert_overlaps(
        gpuhal_op_matmul(f->queue, GPUHAL_DESC(gpuhal_matmul_desc, .weight = weight, .input = input,
                                               .output = row_at(p.second, ROW))));
}

/* Each step reads through one buffer what the last wrote through the other. */
static void check_results(fixture *f, pair p) {
    float rows[4][COLUMNS] = {{0}};
    for (int i = 0; i < COLUMNS; i++)
        rows[0][i] = rows[2][i] = (float)i;
    buffer_upload(f, p.first, p.shift, rows, sizeof rows);
    assert_ok(triple(f, row_at(p.first, p.shift), row_at(p.second, 0)));
    gpuhal_view even = gpuhal_view_2d(p.first, p.shift, GPUHAL_TYPE_F32, COLUMNS, 2);
    gpuhal_view odd = gpuhal_view_2d(p.second, ROW, GPUHAL_TYPE_F32, COLUMNS, 2);
    even.strides[1] = odd.strides[1] = (uint64_t)2 * ROW;
    assert_ok(triple(f, even, odd));
    assert_ok(
        gpuhal_queue_copy(f->queue, p.second, (uint64_t)2 * ROW, p.first, p.shift + ROW, ROW));

    static const int factors[] = {3, 9, 9, 3};
    for (int row = 0; row < 4; row++)
        for (int i = 0; i < COLUMNS; i++)
            rows[row][i] = (float)(i * factors[row]);
    assert_memory_equal(buffer_download(f, p.first, p.shift, sizeof rows), rows, sizeof rows);
}

static void check_pair(fixture *f, pair p) {
    check_refusals(f, p);
    check_results(f, p);
}

static void two_buffers_wrap_the_same_memory(fixture *f) {
    char *memory = allocate_pages(f);
    gpuhal_buffer *first = wrap(f, memory, SIZE);
    check_pair(f, (pair){first, wrap(f, memory + SHIFT, SIZE), SHIFT});
}

static void a_buffer_wraps_the_mapping_of_another(fixture *f) {
    if (!(f->info->features & GPUHAL_FEATURE_MAPPABLE))
        skip_because("the device has no mappable buffers");
    gpuhal_buffer *owner = fixture_buffer(f, SIZE, GPUHAL_BUFFER_MAPPABLE);
    check_pair(f, (pair){owner, wrap(f, mapping_of(owner) + SHIFT, SHIFT), SHIFT});
}

static void buffers_borrow_one_allocation(fixture *f) {
    gpuhal_buffer *owner = fixture_buffer(f, SIZE, 0);
    gpuhal_buffer *borrower = borrow(f, gpuhal_buffer_native(owner), SIZE);
    check_pair(f, (pair){owner, borrower});
    check_pair(f, (pair){borrower, borrow(f, gpuhal_buffer_native(owner), SHIFT)});
}

static void a_buffer_borrows_an_address_within_another(fixture *f) {
    gpuhal_dialect dialect = f->info->dialect;
    if (dialect != GPUHAL_DIALECT_HOST && dialect != GPUHAL_DIALECT_CUDA &&
        dialect != GPUHAL_DIALECT_HIP && dialect != GPUHAL_DIALECT_LEVEL_ZERO)
        skip_because("the device's native buffers are handles");
    gpuhal_buffer *owner = fixture_buffer(f, SIZE, 0);
    uint64_t address = gpuhal_buffer_native(owner);
    check_pair(f, (pair){owner, borrow(f, address ? address + SHIFT : 0, SHIFT), SHIFT});
}

static void transfers_do_not_overlap_their_host_memory(fixture *f) {
    gpuhal_buffer *staging = fixture_buffer(f, SIZE, GPUHAL_BUFFER_STAGING);
    char *memory = mapping_of(staging);
    gpuhal_buffer *wrapper = wrap(f, memory, SIZE);
    assert_overlaps(gpuhal_queue_copy(f->queue, wrapper, 4, staging, 0, ROW));
    assert_overlaps(gpuhal_queue_copy(f->queue, staging, 4, wrapper, 0, ROW));
    assert_overlaps(gpuhal_queue_write(f->queue, wrapper, 4, memory, ROW));
    assert_overlaps(gpuhal_queue_read(f->queue, memory, wrapper, 4, ROW));

    const void *bytes = fixture_random_bytes(f, ROW);
    memcpy(memory + SHIFT, bytes, ROW);
    buffer_upload(f, wrapper, SHIFT, memory + SHIFT, ROW);
    buffer_upload(f, wrapper, SHIFT + ROW, memory + SHIFT, ROW);
    assert_memory_equal(buffer_download(f, wrapper, SHIFT + ROW, ROW), bytes, ROW);
}

SUITE(op_aliases, TEST(two_buffers_wrap_the_same_memory),
      TEST(a_buffer_wraps_the_mapping_of_another), TEST(buffers_borrow_one_allocation),
      TEST(a_buffer_borrows_an_address_within_another),
      TEST(transfers_do_not_overlap_their_host_memory))
