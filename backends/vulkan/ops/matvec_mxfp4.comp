#version 450
#define OF_MXFP4
#include "backends/vulkan/ops/matvec.glsl"
