/* example-mpi: one model as a pipeline over MPI ranks. Each rank reserves memory for its share of
 * the layers, reads only those from the file, and passes its activations to the next.
 *
 *     mpirun -np 3 example-mpi -m model.gguf -p "Once upon a time" -n 32 */
#include "output.h"
#include "report.h"

#include <mpi.h>

typedef struct rank {
    int index, count;
    engine engine; /* the file, the prompt and the sizes; its own stages are not used */
    gpuhal_allocator *allocator;
    stage stage;
    float *carried; /* activations, on their way between ranks */
    choice *chosen; /* the last rank's latest */
} rank;

static options parse(int argc, char **argv) {
    options o = {.program = "example-mpi", .max_tokens = 128, .batch = MAX_BATCH};
    const cli_option table[] = {
        {"--model", "FILE", "a GGUF file", "-m", .required = true, .text = &o.model},
        CLI_DEVICE_OPTION(&o.placing.devices),
        CLI_MAPPING_OPTIONS(&o.mapping),
        {"--threads", "N", "CPU threads of each rank", "-t", .number = &o.threads},
        {"--prompt", "TEXT", "the text to continue", "-p", .text = &o.text},
        {"--tokens", "1,2,3", "the prompt as token ids", .text = &o.tokens},
        {"--random-tokens", "N", "a prompt of N random ids", .number = &o.random_tokens},
        {"--predict", "N", "the most tokens to write; default: 128", "-n", .number = &o.max_tokens},
        {"--batch", "N", "prompt tokens in one pass; default: 512", .number = &o.batch},
        {"--logits", "OUT", "write the f32 logits that follow the prompt", .text = &o.logits},
        {0},
    };
    cli_parse(o.program, table, argc, argv);
    options_check(&o);
    return o;
}

/* Plans a split around this rank's layers, and reserves that part. Ranks that share a machine see
 * each other's reservations, and so spread over its GPUs. */
static gpuhal_status reserve(rank *r, const gpuhal_load_desc *load, gpuhal_reservation *held) {
    const engine *e = &r->engine;
    const extent *own = &r->stage.weights.extent;
    const char *device = e->options.placing.devices;
    if (!device)
        CLI_TRY(gpuhal_allocator_default_backend(r->allocator, &device));
    const uint32_t runs[] = {own->first_layer, own->end_layer - own->first_layer,
                             e->config.layers - own->end_layer};
    gpuhal_plan_target_desc targets[3];
    size_t count = 0;
    for (int i = 0; i < 3; i++)
        if (runs[i] > 0)
            targets[count++] =
                *GPUHAL_DESC(gpuhal_plan_target_desc, .device = device, .layer_count = runs[i]);
    gpuhal_plan *plan;
    CLI_TRY(gpuhal_plan_create(
        r->allocator,
        GPUHAL_DESC(gpuhal_plan_desc, .load = load, .context_length = e->shape.capacity,
                    .batch_size = e->shape.max_batch, .targets = targets, .target_count = count),
        &plan));
    const gpuhal_plan_part *part = gpuhal_plan_part_at(plan, own->has_input ? 0 : 1);
    bool on_cpu = part->kind == GPUHAL_DEVICE_CPU; /* whose mapped weights need no room */
    uint64_t bytes = part->bytes + part->driver_bytes - (on_cpu ? part->mapped_bytes : 0);
    gpuhal_plan_release(plan);
    gpuhal_status status = gpuhal_allocator_reserve(
        r->allocator, GPUHAL_DESC(gpuhal_reservation_desc, .bytes = bytes, .device = device), held);
    if (status == GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY && on_cpu && !load->flags)
        gpuhal_fail(status, "%s (see --map)", gpuhal_last_error());
    if (status == GPUHAL_ERROR_IO)
        snprintf(held->device, sizeof held->device, "%s", device);
    return cli_tolerate_ledger(status);
}

static gpuhal_status load_share(rank *r) {
    engine *e = &r->engine;
    CLI_TRY(engine_prepare(e));
    if ((uint32_t)r->count > e->config.layers)
        return gpuhal_fail(GPUHAL_ERROR_INVALID_ARGUMENT, "%d ranks are too many for %u layers",
                           r->count, e->config.layers);
    gpuhal_share share = gpuhal_share_of(e->config.layers, (uint32_t)r->index, (uint32_t)r->count);
    weights *w = &r->stage.weights;
    w->extent = (extent){(uint32_t)share.first, (uint32_t)(share.first + share.count),
                         r->index == 0, r->index == r->count - 1};

    gpuhal_load_desc load = weights_load_desc(e->file);
    load.flags = cli_mapping_flags(e->options.program, e->options.mapping);
    gpuhal_reservation held = {.struct_size = sizeof held};
    gpuhal_device *device;
    CLI_TRY(cli_create_allocator(e->options.threads, 0, &r->allocator));
    CLI_TRY(reserve(r, &load, &held));
    CLI_TRY(gpuhal_device_open(gpuhal_allocator_context(r->allocator), held.device, &device));
    const char *id = gpuhal_device_get_info(device)->id; /* the model keeps the device */
    load.rank = (uint32_t)r->index;
    load.rank_count = (uint32_t)r->count;
    gpuhal_status status = gpuhal_model_load(device, &load, &w->model);
    gpuhal_device_release(device);
    CLI_TRY(status);

    gpuhal_load_stats stats = {.struct_size = sizeof stats};
    CLI_TRY(gpuhal_model_get_stats(w->model, &stats));
    fprintf(stderr, "rank %d: layers %u-%u on %s, %llu bytes read\n", r->index,
            w->extent.first_layer, w->extent.end_layer - 1, id,
            (unsigned long long)stats.file_bytes);
    CLI_TRY(stage_create(&r->stage, &e->shape, (uint32_t)e->prompt.count));
    r->carried = malloc(stage_hidden_size(&r->stage, e->shape.max_batch));
    r->chosen = malloc(choice_size(&e->config));
    return r->carried && r->chosen ? GPUHAL_OK : cli_out_of_memory();
}

/* Takes some tokens through this rank: a batch of the prompt, or else one decoding step. While a
 * later rank works on one batch, this one goes on to the next. */
static gpuhal_status run_pass(const rank *r, uint32_t position, uint32_t tokens) {
    const stage *s = &r->stage;
    uint64_t size = stage_hidden_size(s, tokens);
    int floats = (int)(size / sizeof(float));
    if (!s->weights.extent.has_input) {
        MPI_Recv(r->carried, floats, MPI_FLOAT, r->index - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CLI_TRY(gpuhal_queue_write(s->queue, stage_hidden(s), 0, r->carried, size));
    }
    CLI_TRY(position < r->engine.prompt.count ? stage_prefill(s, position, tokens)
                                              : stage_step(s, position));
    if (s->weights.extent.has_output)
        return stage_fetch(s, r->chosen, s->token, choice_size(&r->engine.config));
    CLI_TRY(stage_fetch(s, r->carried, stage_hidden(s), size));
    MPI_Send(r->carried, floats, MPI_FLOAT, r->index + 1, 0, MPI_COMM_WORLD);
    return GPUHAL_OK;
}

static gpuhal_status read_prompt(rank *r) {
    engine *e = &r->engine;
    const stage *s = &r->stage;
    uint32_t length = (uint32_t)e->prompt.count, batch = e->shape.max_batch;
    CLI_TRY(stage_set_prompt(s, e->prompt.ids, length));
    for (uint32_t at = 0; at < length; at += batch)
        CLI_TRY(run_pass(r, at, length - at < batch ? length - at : batch));
    if (!s->weights.extent.has_output)
        return GPUHAL_OK;
    CLI_TRY(choice_check(r->chosen, &e->config, length));
    return e->options.logits ? fetch_and_write_logits(e, s, e->options.logits) : GPUHAL_OK;
}

/* The last rank picks each token and tells all the others; the first prints it. */
static gpuhal_status write_reply(rank *r, printer *out) {
    engine *e = &r->engine;
    const stage *s = &r->stage;
    for (int32_t *id = e->reply.ids; e->reply.count < e->max_tokens; id++, e->reply.count++) {
        if (e->reply.count > 0) {
            CLI_TRY(gpuhal_queue_write(s->queue, s->token, 0, id - 1, ID_SIZE));
            CLI_TRY(run_pass(r, (uint32_t)(e->prompt.count + e->reply.count - 1), 1));
        }
        if (s->weights.extent.has_output) {
            CLI_TRY(choice_check(r->chosen, &e->config, e->prompt.count + e->reply.count));
            *id = r->chosen->id;
        }
        MPI_Bcast(id, 1, MPI_INT32_T, r->count - 1, MPI_COMM_WORLD);
        e->ended = endings_include(&e->endings, *id);
        if (e->ended)
            break;
        if (r->index == 0)
            print_token(e, out, *id);
    }
    if (r->index == 0) {
        printer_write(out, span_of("\n"));
        report_full_context(e);
    }
    return GPUHAL_OK;
}

static gpuhal_status run(rank *r) {
    CLI_TRY(load_share(r));
    CLI_TRY(read_prompt(r));
    return write_reply(r, &(printer){.stream = stdout});
}

int main(int argc, char **argv) {
    rank r = {.engine.options = parse(argc, argv)};
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &r.index);
    MPI_Comm_size(MPI_COMM_WORLD, &r.count);
    int status = cli_finish(cli_report(run(&r)));
    if (status != CLI_DONE) /* the others would wait for this one for ever */
        MPI_Abort(MPI_COMM_WORLD, status);
    stage_release(&r.stage);
    free(r.carried);
    free(r.chosen);
    gpuhal_allocator_release(r.allocator);
    engine_close(&r.engine);
    MPI_Finalize();
    return status;
}
