#include "read_kernel.h"

#include "gpu_code.h"

enum {
    PIECE_WORDS = READ_PIECE_SIZE / sizeof(uint32_t),
    HOST_STREAMS = 4, /* one core's prefetchers need several to fill the bus */
    HOST_LANES = 16,
};

/* PTX, so that the bench needs no compiler at run time. Each thread writes its own sum. */
static const char read_ptx[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".visible .entry read_all(.param .u64 data, .param .u64 sums, .param .u64 size) {\n"
    "  .reg .pred more;\n"
    "  .reg .b32 thread, group, width, sum, w<16>;\n"
    "  .reg .b64 at, end, out;\n"
    "  ld.param.u64 at, [data];\n"
    "  ld.param.u64 out, [sums];\n"
    "  ld.param.u64 end, [size];\n"
    "  cvta.to.global.u64 at, at;\n"
    "  cvta.to.global.u64 out, out;\n"
    "  add.u64 end, end, at;\n"
    "  mov.u32 thread, %tid.x;\n"
    "  mov.u32 group, %ctaid.x;\n"
    "  mov.u32 width, %ntid.x;\n"
    "  mad.lo.u32 thread, group, width, thread;\n"
    "  mad.wide.u32 at, thread, 16, at;\n"
    "  mad.wide.u32 out, thread, 4, out;\n"
    "  mov.u32 sum, 0;\n"
    "pass:\n"
    "  ld.global.cs.v4.u32 {w0, w1, w2, w3}, [at];\n"
    "  ld.global.cs.v4.u32 {w4, w5, w6, w7}, [at + 0x1000000];\n"
    "  ld.global.cs.v4.u32 {w8, w9, w10, w11}, [at + 0x2000000];\n"
    "  ld.global.cs.v4.u32 {w12, w13, w14, w15}, [at + 0x3000000];\n"
    "  add.u32 sum, sum, w0; add.u32 sum, sum, w1; add.u32 sum, sum, w2; add.u32 sum, sum, w3;\n"
    "  add.u32 sum, sum, w4; add.u32 sum, sum, w5; add.u32 sum, sum, w6; add.u32 sum, sum, w7;\n"
    "  add.u32 sum, sum, w8; add.u32 sum, sum, w9; add.u32 sum, sum, w10; add.u32 sum, sum, w11;\n"
    "  add.u32 sum, sum, w12; add.u32 sum, sum, w13; add.u32 sum, sum, w14;\n"
    "  add.u32 sum, sum, w15;\n"
    "  add.u64 at, at, 0x4000000;\n"
    "  setp.lt.u64 more, at, end;\n"
    "  @more bra pass;\n"
    "  st.global.u32 [out], sum;\n"
    "  ret;\n"
    "}\n";

static const char read_hip[] =
    "struct alignas(16) quad { unsigned w, x, y, z; };\n"
    "extern \"C\" __global__ void read_all(const quad *data, unsigned *sums,\n"
    "                                    unsigned long long size) {\n"
    "    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;\n"
    "    for (unsigned long long pass = thread; pass < size / 16; pass += 4 << 20)\n"
    "        for (int i = 0; i < 4; i++) {\n"
    "            quad q = data[pass + (i << 20)];\n"
    "            sum += q.w + q.x + q.y + q.z;\n"
    "        }\n"
    "    sums[thread] = sum;\n"
    "}\n";

static const char read_opencl[] =
    "kernel void read_all(global const uint4 *data, global uint *sums, ulong size) {\n"
    "    uint4 sum = 0;\n"
    "    for (ulong pass = get_global_id(0); pass < size / 16; pass += 4 << 20)\n"
    "        for (int i = 0; i < 4; i++)\n"
    "            sum += data[pass + (i << 20)];\n"
    "    sums[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;\n"
    "}\n";

#ifdef WITH_SPIRV
static const uint32_t read_spirv[] =
#include "read_all.inc"
    ;
static const gpu_code read_code = {read_ptx, read_hip, read_opencl, read_spirv, sizeof read_spirv};
#else
static const gpu_code read_code = {.ptx = read_ptx, .hip = read_hip, .opencl = read_opencl};
#endif

/* One thread adds up one piece. It is inlined into a function for each instruction set. */
__attribute__((always_inline)) static inline void read_piece(const gpuhal_host_call *call) {
    const uint32_t *words = (const uint32_t *)call->bindings[0];
    words += (size_t)call->begin[0] * PIECE_WORDS;
    uint32_t lanes[HOST_LANES] = {0};
    for (size_t i = 0; i < PIECE_WORDS / HOST_STREAMS; i += HOST_LANES)
        for (size_t lane = 0; lane < HOST_LANES; lane++)
            for (size_t stream = 0; stream < HOST_STREAMS; stream++)
                lanes[lane] += words[stream * (PIECE_WORDS / HOST_STREAMS) + i + lane];
    uint32_t sum = 0;
    for (size_t lane = 0; lane < HOST_LANES; lane++)
        sum += lanes[lane];
    ((uint32_t *)call->bindings[1])[call->begin[0]] = sum;
}

static void read_plain(const gpuhal_host_call *call) {
    read_piece(call);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void read_avx2(const gpuhal_host_call *call) {
    read_piece(call);
}

__attribute__((target("avx512f"))) static void read_avx512(const gpuhal_host_call *call) {
    read_piece(call);
}
#endif

static gpuhal_host_function widest_reader(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return read_avx512;
    if (__builtin_cpu_supports("avx2"))
        return read_avx2;
#endif
    return read_plain;
}

bool read_kernel_choose(const gpuhal_device *device, gpuhal_kernel_desc *desc) {
    *desc = *GPUHAL_DESC(gpuhal_kernel_desc, .function = widest_reader(), .entry = "read_all",
                         .binding_count = 2, .scalar_size = sizeof(uint64_t));
    bool found = gpu_code_choose(device, &read_code, desc);
    desc->local_size[0] = desc->function ? 1 : desc->language == GPUHAL_LANGUAGE_PTX ? 512 : 256;
    return found;
}
