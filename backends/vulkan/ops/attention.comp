#version 450
#include "backends/vulkan/ops/attention.glsl"
