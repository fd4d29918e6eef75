/* Pieces of WGSL that many test kernels have. */
#ifndef CONFORMANCE_WGSL_TEXT_H
#define CONFORMANCE_WGSL_TEXT_H

#define ENTRY(name)                                                        \
    "@compute @workgroup_size(LOCAL_SIZE_X, LOCAL_SIZE_Y, LOCAL_SIZE_Z)\n" \
    "fn " #name "(@builtin(global_invocation_id) id: vec3u)"
#define WORDS "@group(0) @binding(0) var<storage, read_write> words: array<u32>;\n"

#endif
