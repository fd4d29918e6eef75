#version 450
// Attention in one split, which can then take the sinks itself and needs no merge.
#define HAS_SINKS
#include "backends/vulkan/ops/attention.glsl"
