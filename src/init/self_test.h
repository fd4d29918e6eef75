#ifndef GHAL_KNOWN_ANSWER_H
#define GHAL_KNOWN_ANSWER_H

#include <gpuhal/base.h>

/* Runs one small quantised product whose answer is exact, and fails on any other answer. It covers
 * transfers, bindings, scalars, a decoder and a sum over a whole workgroup. A device with no ops
 * passes. */
gpuhal_status ghal_check_known_answers(gpuhal_device *device);

#endif
