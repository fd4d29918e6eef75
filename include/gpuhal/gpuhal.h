/* libgpuhal's whole API for engines; base.h states the conventions. Tests add mock.h, and backend
 * authors backend.h. */
#ifndef GPUHAL_GPUHAL_H
#define GPUHAL_GPUHAL_H

#include <gpuhal/allocator.h>
#include <gpuhal/base.h>
#include <gpuhal/buffer.h>
#include <gpuhal/codec.h>
#include <gpuhal/command_list.h>
#include <gpuhal/context.h>
#include <gpuhal/device.h>
#include <gpuhal/gguf.h>
#include <gpuhal/graph.h>
#include <gpuhal/kernel.h>
#include <gpuhal/loader.h>
#include <gpuhal/ops.h>
#include <gpuhal/peer.h>
#include <gpuhal/plan.h>
#include <gpuhal/portable.h>
#include <gpuhal/queue.h>
#include <gpuhal/types.h>
#include <gpuhal/view.h>
#include <gpuhal/weight.h>

#endif
