/* gpuhal-bench: each figure is a median after a warm-up, beside its ceiling from the same run. */
#include "bench.h"
#include "common/subcommands.h"

static const cli_command commands[] = {
    {"engine", bench_engine, "decode and prefill a whole model, beside llama.cpp"},
    {"compare", bench_compare, "models, contexts, conversations and types, all beside llama.cpp"},
    {"load", bench_load, "load a model, with sweeps over the loader's settings"},
    {"dequant", bench_dequant, "decode weights to floats on the host"},
    {"matvec", bench_matvec, "one token times a matrix, or times each matrix of a model"},
    {"matmul", bench_matmul, "a batch of tokens times a matrix"},
    {"attention", bench_attention, "decode and prefill over an f16 cache"},
    {"dispatch", bench_dispatch, "the cost of queueing a kernel or a command list"},
    {"mirror", bench_mirror, "read a mirror through each of its devices"},
    {"graph", bench_graph, "record and compile a llama's layers as plain ops"},
    {"open", bench_open, "open a GGUF file with a large vocabulary or many tensors"},
    {0},
};

const char *bench_program;

int main(int argc, char **argv) {
    bench_program = argv[0];
    return cli_run_command("gpuhal-bench", commands, argc, argv);
}
