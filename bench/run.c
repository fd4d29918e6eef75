#include "run.h"

#include "ceiling.h"

int bench_run(const session_options *options, const table_column *columns, bench_body body,
              const void *user) {
    session s;
    double ceiling = 0;
    gpuhal_status status = session_open(&s, options);
    if (status == GPUHAL_OK)
        status = ceiling_measure(&s, &ceiling);
    if (status == GPUHAL_OK) {
        table t = {columns, options->json};
        table_begin(&t, s.device, ceiling);
        status = body(&s, &t, ceiling, user);
        table_end(&t, status);
    }
    int exit_status = cli_report(status);
    session_close(&s);
    return exit_status;
}
