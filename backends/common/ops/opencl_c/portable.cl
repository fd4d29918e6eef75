#include "kernels/dialects/opencl.h"

#include "kernels/ops/module.h"
