#include "kernels/dialects/hip.h"

#include "kernels/ops/module.h"
