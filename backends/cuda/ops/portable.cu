#include "kernels/dialects/cuda.h"

#include "kernels/ops/module.h"
