/* Every portable kernel, for dialects that compile them together. Include the prelude first. */
#include "kernels/dialects/common.h"
#include "signatures.h"

PORTABLE_KERNELS(DECLARE_SCALARS)

#include "all.h"
