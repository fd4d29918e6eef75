/* Checks of the operands that several ops take. */
#ifndef GHAL_OPERANDS_H
#define GHAL_OPERANDS_H

#include "ops/launch.h"

gpuhal_status ghal_check_weight(const ghal_op *op, const gpuhal_weight *weight, const char *name,
                                uint32_t max_rank, const gpuhal_weight_info **info);
gpuhal_status ghal_check_head_size(const ghal_op *op, uint32_t head_size);
/* An F32 input called `name`, and an output of its shape. */
gpuhal_status ghal_check_pair(const ghal_op *op, const gpuhal_view *from, const char *name,
                              const gpuhal_view *to, ghal_tensor *input, ghal_tensor *output);

#endif
