/* A plan, as JSON. */
#ifndef CLI_PLAN_JSON_H
#define CLI_PLAN_JSON_H

#include "common/json.h"

#include <gpuhal/plan.h>

/* As members of the open object. */
void cli_write_plan(cli_json *json, const gpuhal_plan *plan);

#endif
