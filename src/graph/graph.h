/* A graph's calls as nodes, and its temporaries as values. record.c makes them, patterns.c fuses
 * the nodes, pack.c places the values, and compile.c makes the list. */
#ifndef GHAL_GRAPH_H
#define GHAL_GRAPH_H

#include <gpuhal/graph.h>

#include "core/handles.h"
#include "graph/coverage.h"
#include "ops/op.h"

enum {
    /* Of each value: a multiple of every binding_alignment, and of what tuned kernels want. */
    GHAL_VALUE_ALIGNMENT = 256,
    /* How many calls apart two may be and still fuse, which keeps compiling linear. */
    GHAL_FUSION_WINDOW = 64,
};

/* The contents of a temporary. An op that writes all of one starts a new value, so reusing a
 * temporary, or working in place in it, is no obstacle to fusion. */
typedef struct ghal_value {
    gpuhal_buffer buffer;    /* what nodes name in place of the temporary's */
    struct ghal_value *next; /* of all the graph's */
    uint32_t reads, writes;  /* by the nodes that are left */
    struct ghal_node *writer;
    uint32_t unpacked_uses;
    bool is_placed;
    bool needs_slot; /* rather than a place in a block */
    uint64_t place;  /* an offset through all the blocks of a workspace, or a slot's index */
} ghal_value;

/* A buffer that holds one value at a time. */
typedef struct ghal_value_slot {
    uint64_t size;
    uint32_t next_free;
} ghal_value_slot;

typedef struct ghal_temporary {
    gpuhal_buffer buffer; /* the caller's handle */
    struct ghal_temporary *next;
    ghal_value *value;
    ghal_coverage written;
} ghal_temporary;

/* Bytes that a node may touch, from its first to its last. */
typedef struct ghal_access {
    gpuhal_buffer *buffer;
    uint64_t offset, size;
    bool reads, writes;
} ghal_access;

#define GHAL_DESC_MEMBER(NAME, name) gpuhal_##name##_desc name;
typedef union ghal_any_desc {
    GHAL_OPS(GHAL_DESC_MEMBER)
    GHAL_FUSED_OPS(GHAL_DESC_MEMBER)
} ghal_any_desc;

typedef struct ghal_node {
    uint32_t call;          /* its number, as recorded */
    uint32_t position;      /* in the graph's nodes */
    bool is_absorbed;       /* into another */
    uint32_t patterns;      /* a bit for each that made it */
    struct ghal_node *next; /* in a ring of the calls that were fused together */

    const ghal_recorded *command; /* NULL for an op. Its buffers are those of the accesses */
    gpuhal_op recorded_op, op;    /* a pattern may change the second */
    ghal_any_desc desc;
    uint64_t scratch;

    uint32_t access_count;
    ghal_access accesses[]; /* for an op, with room for those of any that it may become */
} ghal_node;

/* One or the other. */
typedef struct ghal_held {
    gpuhal_buffer *buffer;
    gpuhal_weight *weight;
} ghal_held;

struct gpuhal_graph {
    ghal_capture capture;
    gpuhal_device *device;
    uint64_t flags;
    gpuhal_command_list *commands; /* lends its recorder, and keeps the calls that are no ops */
    ghal_held *held;               /* what the ops use */
    size_t held_count, held_capacity;
    ghal_node **nodes;
    size_t node_count, node_capacity;
    ghal_temporary *temporaries;
    ghal_value *values;

    bool is_planned; /* fused and packed */
    uint64_t blocks_size, scratch_size;
    ghal_value_slot *slots;
    uint32_t slot_count;
    char *text;
    size_t text_size, text_capacity;
    uint64_t steps; /* the work of planning, which tests count */
};

static inline const gpuhal_host_allocator *ghal_graph_allocator(const gpuhal_graph *graph) {
    return &graph->device->context->desc.host_allocator;
}

/* Of a buffer that a node names; NULL if it is absent or the caller's. */
static inline ghal_value *ghal_value_of(gpuhal_buffer *buffer) {
    return buffer && buffer->temporary_of ? (ghal_value *)buffer : NULL;
}

/* NULL for a weight, and for an absent view. */
static inline gpuhal_view *ghal_operand_view(ghal_any_desc *desc, const ghal_operand *operand) {
    gpuhal_view *view = (gpuhal_view *)((char *)desc + operand->offset);
    return operand->use != GHAL_USE_WEIGHT && view->buffer ? view : NULL;
}

static inline gpuhal_weight *ghal_operand_weight(ghal_any_desc *desc, const ghal_operand *operand) {
    return operand->use == GHAL_USE_WEIGHT ? *(gpuhal_weight **)((char *)desc + operand->offset)
                                           : NULL;
}

static inline bool ghal_node_is(const ghal_node *node, gpuhal_op op) {
    return !node->is_absorbed && !node->command && node->op == op;
}

/* The most that one buffer of temporaries holds. */
uint64_t ghal_block_size(const gpuhal_device *device);

/* NULL means out of host memory. It is the caller's until it is linked to the graph's. */
ghal_value *ghal_value_create(gpuhal_graph *graph, uint64_t size);

gpuhal_status ghal_record_op(ghal_capture *capture, gpuhal_op op, const void *desc);
gpuhal_status ghal_record_command(ghal_capture *capture, const gpuhal_command *command,
                                  gpuhal_kernel *kernel, gpuhal_buffer *const *buffers,
                                  uint32_t buffer_count);
void ghal_forget_commands(ghal_capture *capture, size_t count);

/* Lists an op's accesses from its descriptor, and counts them in their values. */
void ghal_node_link(ghal_node *node);
/* Takes them out of those counts. */
void ghal_node_unlink(ghal_node *node);

/* In this order. Only the first can fail, and it changes no node. */
gpuhal_status ghal_graph_prepare_slots(gpuhal_graph *graph);
void ghal_graph_fuse(gpuhal_graph *graph);
void ghal_graph_pack(gpuhal_graph *graph);

/* Of a bit of ghal_node's patterns; NULL past the last. */
const char *ghal_pattern_name(uint32_t index);

/* Adds the line for a node, which became the list's commands from `first` on. */
gpuhal_status ghal_explain_node(gpuhal_graph *graph, const ghal_node *node,
                                const gpuhal_command_list *list, size_t first);

#endif
