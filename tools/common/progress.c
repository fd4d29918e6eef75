#include "common/progress.h"

#include "common/clock.h"
#include "common/units.h"

#include <stdio.h>
#include <unistd.h>

#define SECONDS_BETWEEN_DRAWS 0.05

cli_progress cli_progress_begin(void) {
    return (cli_progress){.enabled = isatty(STDERR_FILENO), .start = cli_now()};
}

bool cli_progress_update(void *bar, uint64_t done, uint64_t total) {
    static const char full[] = "##############################";
    const int width = (int)sizeof full - 1;
    cli_progress *self = bar;
    double now = cli_now();
    if (!self->enabled || (done < total && now - self->last_drawn < SECONDS_BETWEEN_DRAWS))
        return true;
    self->last_drawn = now;
    double share = total ? (double)done / (double)total : 1;
    fprintf(stderr, "\r[%-*.*s] %3d%%  %s of %s  %.1f GB/s\033[K", width, (int)(share * width),
            full, (int)(share * 100), cli_format_size(done).text, cli_format_size(total).text,
            (double)done * 1e-9 / (now - self->start));
    return true;
}

void cli_progress_end(cli_progress *bar) {
    if (bar->last_drawn > 0)
        fputs("\r\033[K", stderr);
}
