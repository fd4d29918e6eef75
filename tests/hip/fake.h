/* For the two fakes of libamdhip64. Each defines, against HIP's own headers, the
 * functions that the backend uses. */
#ifndef TEST_HIP_FAKE_H
#define TEST_HIP_FAKE_H

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#include <hip/hiprtc.h>

#if HIP_VERSION_MAJOR >= 7
#define CONST_FROM_ROCM_7 const
#else
#define CONST_FROM_ROCM_7
#endif

enum { FAKE_VERSION = 70000000 };

#endif
