#include "faults/journey.h"

#include "platform/error.h"
#include "platform/numbers.h"
#include "support/random.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LAYERS = 2, WIDTH = 64, HEAD = 32, HEADS = WIDTH / HEAD, FFN = 256, TOKENS = 3 };
enum { CACHE_SIZE = WIDTH * TOKENS * 2, BUFFER_SIZE = 4096, SLOT = 256 };
enum { NORM, QUERY, KEY, VALUE, UP, DOWN, LAYER_TENSORS };

static const struct {
    gpuhal_type type;
    uint64_t columns, rows;
} layer_tensors[LAYER_TENSORS] = {
    [NORM] = {GPUHAL_TYPE_F32, WIDTH, 1},     [QUERY] = {GPUHAL_TYPE_Q8_0, WIDTH, WIDTH},
    [KEY] = {GPUHAL_TYPE_Q8_0, WIDTH, WIDTH}, [VALUE] = {GPUHAL_TYPE_F16, WIDTH, WIDTH},
    [UP] = {GPUHAL_TYPE_Q4_0, WIDTH, FFN},    [DOWN] = {GPUHAL_TYPE_Q4_K, FFN, WIDTH},
};

static void add_table(sample_model *sample, const char *name) {
    sample_tensor *tensor = sample_add(sample, GPUHAL_TYPE_Q8_0, WIDTH, JOURNEY_VOCABULARY);
    snprintf(tensor->name, sizeof tensor->name, "%s", name);
}

gguf_writer journey_header(void) {
    gguf_writer writer = {0};
    gguf_add_string(&writer, "general.architecture", "small");
    gguf_add_u32(&writer, "small.context_length", TOKENS);
    gguf_add_u32(&writer, "small.embedding_length", WIDTH);
    gguf_add_u32(&writer, "small.attention.head_count", HEADS);
    return writer;
}

int journey_set_up(void **state) {
    sample_model *sample = sample_create();
    add_table(sample, "token_embd.weight");
    for (int i = 0; i < LAYERS * LAYER_TENSORS; i++) {
        int kind = i % LAYER_TENSORS;
        sample_tensor *tensor = sample_add(sample, layer_tensors[kind].type,
                                           layer_tensors[kind].columns, layer_tensors[kind].rows);
        snprintf(tensor->name, sizeof tensor->name, "blk.%d.%d", i / LAYER_TENSORS, kind);
    }
    add_table(sample, "output.weight");
    sample_save(sample, journey_header());
    *state = sample;
    return 0;
}

int journey_tear_down(void **state) {
    sample_free(*state);
    return 0;
}

gpuhal_status journey_context(meter *host, const char *ledger, gpuhal_context **context,
                              gpuhal_mock **mock) {
    GHAL_TRY(gpuhal_context_create(GPUHAL_DESC(gpuhal_context_desc, .thread_count = 3,
                                               .host_allocator = metered_allocator(host),
                                               .ledger_directory = ledger),
                                   context));
    const gpuhal_mock_desc *manual = GPUHAL_DESC(gpuhal_mock_desc, .flags = GPUHAL_MOCK_MANUAL);
    return mock ? gpuhal_mock_register(*context, manual, mock) : GPUHAL_OK;
}

gpuhal_status journey_plan(journey *j, gpuhal_context *context, const journey_route *route) {
    GHAL_TRY(gpuhal_gguf_open_with(
        GPUHAL_DESC(gpuhal_gguf_desc, .path = route->path, .host_allocator = route->host_allocator),
        &j->file));
    GHAL_TRY(gpuhal_allocator_create(context, NULL, &j->allocator));
    gpuhal_load_desc load = route->how;
    load.struct_size = sizeof load;
    load.file = j->file;
    const gpuhal_plan_target_desc targets[] = {
        {sizeof *targets, .device = "cpu:0", .layer_count = 1},
        {sizeof *targets, .device = route->device, .layer_count = GPUHAL_ALL_LAYERS}};
    GHAL_TRY(gpuhal_plan_create(j->allocator,
                                GPUHAL_DESC(gpuhal_plan_desc, .load = &load,
                                            .targets = route->split ? targets : targets + 1,
                                            .target_count = route->split ? 2 : 1),
                                &j->plan));
    j->stage_count = gpuhal_plan_get_info(j->plan)->part_count;
    return gpuhal_plan_reserve(j->plan, 0);
}

static gpuhal_view floats(const journey_stage *s, int buffer, uint64_t count) {
    return gpuhal_view_1d(s->buffers[buffer], 0, GPUHAL_TYPE_F32, count);
}

static gpuhal_view heads(const journey_stage *s, int buffer) {
    return gpuhal_view_3d(s->buffers[buffer], 0, GPUHAL_TYPE_F32, HEAD, HEADS, 1);
}

/* The token, which is its own position too. */
static gpuhal_view token(const journey_stage *s) {
    return gpuhal_view_1d(s->buffers[IDS], 0, GPUHAL_TYPE_I32, 1);
}

static gpuhal_view cached(const journey_stage *s, uint32_t index) {
    return gpuhal_view_3d(s->buffers[CACHE], index * ghal_round_up(CACHE_SIZE, SLOT),
                          GPUHAL_TYPE_F16, HEAD, HEADS, TOKENS);
}

static gpuhal_status record_layer(const journey_stage *s, gpuhal_model *model, uint32_t layer) {
    gpuhal_queue *queue = gpuhal_graph_recorder(s->graph);
    gpuhal_weight *w[LAYER_TENSORS];
    for (int i = 0; i < LAYER_TENSORS; i++)
        GHAL_TRY(gpuhal_model_weight_at(model, 1 + layer * LAYER_TENSORS + i, &w[i]));
    gpuhal_view norm;
    GHAL_TRY(gpuhal_weight_view(w[NORM], &norm));
    gpuhal_view hidden = floats(s, HIDDEN, WIDTH);
    gpuhal_kv_cache cache = {cached(s, 2 * layer), cached(s, 2 * layer + 1), token(s)};
    GHAL_TRY(gpuhal_op_matmul(queue,
                              GPUHAL_DESC(gpuhal_matmul_desc, .weight = w[QUERY], .input = hidden,
                                          .output = floats(s, QUERIES, WIDTH), .norm_weight = norm,
                                          .also = {{w[KEY], floats(s, KEYS, WIDTH)},
                                                   {w[VALUE], floats(s, VALUES, WIDTH)}})));
    GHAL_TRY(gpuhal_op_kv_store(
        queue, GPUHAL_DESC(gpuhal_kv_store_desc, .flags = GPUHAL_KV_STORE_ROTATE, .cache = cache,
                           .keys = heads(s, KEYS), .values = heads(s, VALUES),
                           .queries = heads(s, QUERIES))));
    GHAL_TRY(gpuhal_op_attention(queue, GPUHAL_DESC(gpuhal_attention_desc, .cache = cache,
                                                    .queries = heads(s, QUERIES),
                                                    .output = heads(s, KEYS))));
    gpuhal_view change;
    GHAL_TRY(gpuhal_graph_temporary(s->graph, GPUHAL_TYPE_F32, 1, hidden.shape, &change));
    GHAL_TRY(
        gpuhal_queue_copy(queue, change.buffer, 0, s->buffers[KEYS], 0, WIDTH * sizeof(float)));
    GHAL_TRY(gpuhal_op_matmul(queue, GPUHAL_DESC(gpuhal_matmul_desc, .weight = w[UP],
                                                 .input = change, .output = floats(s, WIDE, FFN))));
    GHAL_TRY(gpuhal_op_matmul(queue, GPUHAL_DESC(gpuhal_matmul_desc, .weight = w[DOWN],
                                                 .input = floats(s, WIDE, FFN), .output = change)));
    return gpuhal_op_elementwise(
        queue, GPUHAL_DESC(gpuhal_elementwise_desc, .a = hidden, .b = change, .output = hidden));
}

static gpuhal_status record_step(journey_stage *s, gpuhal_model *model,
                                 const gpuhal_plan_part *part) {
    GHAL_TRY(gpuhal_workspace_create(s->device, &s->workspace));
    GHAL_TRY(gpuhal_graph_create(s->device, NULL, &s->graph));
    gpuhal_queue *queue = gpuhal_graph_recorder(s->graph);
    gpuhal_weight *table;
    if (part->has_input) {
        GHAL_TRY(gpuhal_model_weight(model, "token_embd.weight", &table));
        GHAL_TRY(
            gpuhal_op_embed(queue, GPUHAL_DESC(gpuhal_embed_desc, .table = table, .ids = token(s),
                                               .output = floats(s, HIDDEN, WIDTH))));
    }
    for (uint32_t i = 0; i < part->layer_count; i++)
        GHAL_TRY(record_layer(s, model, part->first_layer + i));
    if (part->has_output) {
        GHAL_TRY(gpuhal_model_weight(model, "output.weight", &table));
        GHAL_TRY(
            gpuhal_op_matmul(queue, GPUHAL_DESC(gpuhal_matmul_desc, .weight = table,
                                                .input = floats(s, HIDDEN, WIDTH),
                                                .output = floats(s, LOGITS, JOURNEY_VOCABULARY))));
    }
    return gpuhal_graph_compile(s->graph, s->workspace, &s->step);
}

static gpuhal_status equip(journey_stage *s, gpuhal_context *context, const char *id) {
    GHAL_TRY(gpuhal_device_open(context, id, &s->device));
    GHAL_TRY(gpuhal_queue_create(s->device, NULL, &s->queue));
    for (int i = 0; i < JOURNEY_BUFFERS; i++)
        GHAL_TRY(
            gpuhal_buffer_create(s->device,
                                 GPUHAL_DESC(gpuhal_buffer_desc, .size = BUFFER_SIZE,
                                             .flags = i == STAGING ? GPUHAL_BUFFER_STAGING : 0),
                                 &s->buffers[i]));
    return gpuhal_event_create(s->device, NULL, &s->event);
}

gpuhal_status journey_load(journey *j) {
    GHAL_TRY(gpuhal_plan_load(j->plan, j->models));
    for (uint32_t i = 0; i < j->stage_count; i++) {
        const gpuhal_plan_part *part = gpuhal_plan_part_at(j->plan, i);
        GHAL_TRY(equip(&j->stages[i], gpuhal_allocator_context(j->allocator), part->device));
        GHAL_TRY(record_step(&j->stages[i], j->models[i], part));
    }
    return GPUHAL_OK;
}

static gpuhal_status queue_token(const journey *j, uint32_t id) {
    for (const journey_stage *s = j->stages; s < j->stages + j->stage_count; s++) {
        if (s > j->stages)
            GHAL_TRY(gpuhal_queue_copy_across(s->queue, s->buffers[HIDDEN], 0, s[-1].queue,
                                              s[-1].buffers[HIDDEN], 0, WIDTH * sizeof(float)));
        GHAL_TRY(gpuhal_queue_fill(s->queue, s->buffers[IDS], 0, id, sizeof id));
        GHAL_TRY(gpuhal_queue_submit(s->queue, s->step));
    }
    return GPUHAL_OK;
}

gpuhal_status journey_decode(journey *j) {
    for (uint32_t id = 0; id < TOKENS; id++)
        GHAL_TRY(queue_token(j, id));
    const journey_stage *last = &j->stages[j->stage_count - 1];
    void *staged;
    GHAL_TRY(gpuhal_buffer_map(last->buffers[STAGING], &staged));
    GHAL_TRY(gpuhal_queue_copy(last->queue, last->buffers[STAGING], 0, last->buffers[LOGITS], 0,
                               sizeof j->logits));
    GHAL_TRY(gpuhal_queue_record(last->queue, last->event));
    GHAL_TRY(gpuhal_event_wait(last->event, GPUHAL_FOREVER));
    memcpy(j->logits, staged, sizeof j->logits);
    return queue_token(j, 0); /* so that the releases meet work in flight */
}

enum { MODEL = JOURNEY_BUFFERS, DEVICE, QUEUE, EVENT, GRAPH, WORKSPACE, STEP, STAGE_HANDLES };
enum { GGUF = JOURNEY_MAX_STAGES * STAGE_HANDLES, ALLOCATOR, PLAN, CONTEXT, HANDLES };

static void release_handle(journey *j, gpuhal_context *context, uint32_t handle) {
    uint32_t stage = handle / STAGE_HANDLES;
    switch (handle < GGUF ? handle % STAGE_HANDLES : handle) {
    case MODEL:
        gpuhal_model_release(j->models[stage]);
        break;
    case DEVICE:
        gpuhal_device_release(j->stages[stage].device);
        break;
    case QUEUE:
        gpuhal_queue_release(j->stages[stage].queue);
        break;
    case EVENT:
        gpuhal_event_release(j->stages[stage].event);
        break;
    case GRAPH:
        gpuhal_graph_release(j->stages[stage].graph);
        break;
    case WORKSPACE:
        gpuhal_workspace_release(j->stages[stage].workspace);
        break;
    case STEP:
        gpuhal_command_list_release(j->stages[stage].step);
        break;
    case GGUF:
        gpuhal_gguf_release(j->file);
        break;
    case ALLOCATOR:
        gpuhal_allocator_release(j->allocator);
        break;
    case PLAN:
        gpuhal_plan_release(j->plan);
        break;
    case CONTEXT:
        gpuhal_context_release(context);
        break;
    default:
        gpuhal_buffer_release(j->stages[stage].buffers[handle % STAGE_HANDLES]);
    }
}

void journey_end(journey *j, gpuhal_context *context, uint64_t *random) {
    uint32_t left[HANDLES];
    for (uint32_t i = 0; i < HANDLES; i++)
        left[i] = i;
    for (uint32_t count = HANDLES; count > 0; count--) {
        uint32_t *chosen = &left[random_below(random, count)];
        release_handle(j, context, *chosen);
        *chosen = left[count - 1];
    }
}

gpuhal_status journey_make(gpuhal_context *context, const journey_route *route, uint64_t *random,
                           float logits[JOURNEY_VOCABULARY]) {
    journey j = {0};
    gpuhal_status status = journey_plan(&j, context, route);
    if (status == GPUHAL_OK)
        status = journey_load(&j);
    if (status == GPUHAL_OK)
        status = journey_decode(&j);
    journey_end(&j, NULL, random);
    memcpy(logits, j.logits, sizeof j.logits);
    return status;
}

bool logits_agree(const float *expected, const float *found) {
    double error = 0;
    double size = 0;
    for (int i = 0; i < JOURNEY_VOCABULARY; i++) {
        error += pow(found[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    return sqrt(error) < 1e-5 * sqrt(size);
}
