/* The figure that stands for several timed runs. */
#ifndef CLI_MEDIAN_H
#define CLI_MEDIAN_H

#include <stddef.h>

/* Sorts the samples. There is at least one. */
double cli_median(double *samples, size_t count);

#endif
