/* The course of a benchmark that gives its rates as shares of the read ceiling. */
#ifndef BENCH_RUN_H
#define BENCH_RUN_H

#include "session.h"
#include "table.h"

typedef gpuhal_status (*bench_body)(session *s, table *t, double ceiling, const void *user);

/* A whole subcommand: opens a session, measures the ceiling, has `body` fill a table of `columns`,
 * and returns the exit status. */
int bench_run(const session_options *options, const table_column *columns, bench_body body,
              const void *user);

#endif
