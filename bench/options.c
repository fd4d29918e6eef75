#include "options.h"

enum { MAX_COUNT = 1 << 20 };

void bench_require_counts(const char *usage, const char *option, const cli_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (list->values[i] == 0 || list->values[i] > MAX_COUNT)
            cli_usage_error(usage, "%s takes numbers from 1 to %d", option, MAX_COUNT);
}
