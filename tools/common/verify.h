/* Checking a load. */
#ifndef CLI_VERIFY_H
#define CLI_VERIFY_H

#include <gpuhal/loader.h>

/* Reads every weight back and compares it with the file, read and decoded apart from the loader. A
 * difference fails, naming the tensor and the byte. */
gpuhal_status cli_verify_model(gpuhal_model *model, gpuhal_context *context);

#endif
