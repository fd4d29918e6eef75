/* The subcommands of gpuhal-bench. argv[0] is the subcommand's name; each returns the exit status.
 */
#ifndef BENCH_H
#define BENCH_H

#include "common/cli.h"

extern const char *bench_program; /* as it was started */

int bench_engine(int argc, char **argv);
int bench_compare(int argc, char **argv);
int bench_load(int argc, char **argv);
int bench_open(int argc, char **argv);
int bench_dequant(int argc, char **argv);
int bench_matvec(int argc, char **argv);
int bench_matmul(int argc, char **argv);
int bench_attention(int argc, char **argv);
int bench_dispatch(int argc, char **argv);
int bench_mirror(int argc, char **argv);
int bench_graph(int argc, char **argv);

#endif
