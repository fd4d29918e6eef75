#include "kernels/dialects/metal.h"

#include "kernels/ops/module.h"
