/* What the tool, the bench and the examples share. Link the gpuhal_cli target. */
#ifndef CLI_H
#define CLI_H

#include <gpuhal/gpuhal.h>

#include "common/args.h"
#include "common/clock.h"
#include "common/device.h"
#include "common/failure.h"
#include "common/json.h"
#include "common/median.h"
#include "common/options.h"
#include "common/text.h"
#include "common/units.h"

#endif
