/* The frame of the matvec kernels, which stream weights at the speed of memory.
 *
 * A thread block takes a run of one matrix's rows. Each warp keeps one slice of the input in
 * registers and multiplies that slice of row after row, as they arrive in its ring. The rings fill
 * before the previous kernel has ended, whose block shares the multiprocessor, so memory stays
 * busy from one kernel to the next.
 *
 * Rows that would leave lanes idle are folded: a few of them, end to end, are sliced as one. */
#pragma once

#include "backends/cuda/ops/basics.cuh"
#include "backends/cuda/ops/ring.cuh"

/* Caps the registers, so that two kernels' warps fit together. */
#define SHARES_MULTIPROCESSOR __launch_bounds__(MATVEC_MAX_WARPS * 32, 1)

/* The signature orders the parameters, and this gives them their types. */
struct matvec_pointers {
    const float *input, *norm_weight, *residual, *gate_values, *bias0, *bias1, *bias2;
    const u32 *ids;
    const unsigned char *weight0, *weight1, *weight2;
    float *output0, *output1, *output2;
};
#define MATVEC_PARAMETER(name) decltype(matvec_pointers::name) name,
#define MATVEC_PARAMETERS matvec_buffers(MATVEC_PARAMETER) SCALARS_PARAMETER(matvec)

/* What is needed only at the end waits in shared memory, to spare registers. Pointers start at the
 * thread block's first row. */
struct matvec_ending {
    const float *bias;
    const float *residual;
    const float *gate_values;
    float *output;
    float scale;
};

struct matvec_shared {
    float squares[MATVEC_MAX_WARPS];
    matvec_ending ending;
    float residuals[MATVEC_EARLY_RESIDUALS];
};

/* One thread block's work. */
struct matvec_task {
    const matvec_args &args;
    matvec_shared &shared;
    bool folds, has_ids;
    u32 type;
    u32 row_bytes; /* those multiplied, of one row */
    u32 row_stride;
    u32 fold;
    u32 slice_bytes;
    u32 rows;
    u32 gated;  /* 1 when each row comes with its gate's */
    bool known; /* false for an expert outside the stack */
    u32 first_row;
    const unsigned char *weight;
    const unsigned char *gate_weight;
    const float *input;
    const float *norm_weight;
    const u32 *id;
    u32 matrix_rows;
};

/* The two constants tell the compiler what a kernel never meets. */
#define MATVEC_TASK(task, folds, takes_ids)                                                      \
    __shared__ matvec_shared shared;                                                             \
    matvec_task task = {scalars_of(passed), shared, folds,                                       \
                        takes_ids && scalars_of(passed).options & WITH_IDS};                     \
    find_task(task, input, norm_weight, residual, ids, gate_values, {weight0, weight1, weight2}, \
              {bias0, bias1, bias2}, {output0, output1, output2})

template <class T> struct per_matrix {
    T first, second, third;
    FORMAT_FUNCTION T operator[](u32 index) const {
        return index == 0 ? first : index == 1 ? second : third;
    }
};

FORMAT_FUNCTION void prefetch_floats(const float *from, u32 count) {
#pragma unroll 1
    for (u32 at = threadIdx.x * 32; from && at < count; at += blockDim.x * 32)
        prefetch_line(from + at);
}

FORMAT_FUNCTION void find_task(matvec_task &task, const float *input, const float *norm_weight,
                               const float *residual, const u32 *ids, const float *gate_values,
                               per_matrix<const unsigned char *> weights,
                               per_matrix<const float *> biases, per_matrix<float *> outputs) {
    const matvec_args &args = task.args;
    u32 index =
        (blockIdx.x >= args.matrices[0].end_block) + (blockIdx.x >= args.matrices[1].end_block);
    const matvec_matrix &matrix = args.matrices[index];
    u32 first_block = index ? args.matrices[index - 1].end_block : 0;
    u32 block = blockIdx.x - first_block;
    task.fold = task.folds ? args.options >> FOLD_SHIFT : 0;
    u32 share = (matrix.rows >> task.fold) / (matrix.end_block - first_block);
    u32 longer_blocks = (matrix.rows >> task.fold) - share * (matrix.end_block - first_block);
    u32 row = (block * share + min(block, longer_blocks)) << task.fold;
    u32 slot = blockIdx.y;
    u32 token = blockIdx.z;

    task.id = ids + token * args.ids_s1 + slot;
    task.matrix_rows = matrix.rows;
    task.known = true;
    task.first_row = row;
    task.type = matrix.type;
    task.row_bytes = (args.columns >> matrix.block_shift) * matrix.block_bytes;
    task.row_stride = (args.row_columns >> matrix.block_shift) * matrix.block_bytes;
    task.slice_bytes = matrix.slice_bytes;
    task.rows = (share + (block < longer_blocks)) << task.fold;
    task.gated = index == 0 && HAS(WITH_GATE_WEIGHT);
    task.weight = weights[index];
    task.gate_weight = weights.second;
    task.input = input + slot * args.input_s1 + token * args.input_s2;
    task.norm_weight = HAS(WITH_WEIGHT) ? norm_weight : nullptr;
    residual = index == 0 && HAS(WITH_RESIDUAL)
                   ? residual + slot * args.residual_s1 + token * args.residual_s2 + row
                   : nullptr;
    const float *bias = HAS(WITH_BIAS_OF(index)) ? biases[index] + row : nullptr;
    prefetch_floats(task.norm_weight, args.columns);
    prefetch_floats(task.has_ids ? nullptr : bias, task.rows);
    if (threadIdx.x == 0)
        task.shared.ending = {bias, residual,
                              index == 0 && HAS(WITH_GATE)
                                  ? gate_values + (token * args.slots + slot) * matrix.rows + row
                                  : nullptr,
                              outputs[index] + slot * matrix.output_slot_stride +
                                  token * matrix.output_token_stride + row,
                              matrix.scale};
}

/* The whole warp gets one value, even while the previous kernel may be writing it. */
FORMAT_FUNCTION u32 read_expert(const matvec_task &task) {
    return __shfl_sync(WHOLE_WARP, __ldcg(task.id), 0);
}

/* Once its id is final. */
FORMAT_FUNCTION void settle_expert(matvec_task &task, u32 expert) {
    task.known = expert < task.args.experts;
    /* Volatile, so that only the thread that wrote it loads it. */
    const float *volatile &kept = task.shared.ending.bias;
    if (const float *bias = threadIdx.x == 0 ? kept : nullptr) {
        kept = bias = task.known ? bias + (byte_offset)expert * task.matrix_rows : nullptr;
#pragma unroll 1
        for (u32 at = 0; bias && at < task.rows + 31; at += 32)
            prefetch_line(bias + min(at, task.rows - 1));
    }
}

/* The first warp asks for the first residuals now, so that the end does not wait for them. */
FORMAT_FUNCTION void fetch_residuals(const matvec_task &task) {
    __syncwarp();
    const float *from = task.shared.ending.residual;
#pragma unroll 1
    for (u32 row = threadIdx.x; from && row < min(task.rows, MATVEC_EARLY_RESIDUALS); row += 32)
        copy_float_async(&task.shared.residuals[row], from + row);
}

/* Adds each warp's share of the input's squares to what the norm will sum. */
FORMAT_FUNCTION void share_squares(const matvec_task &task, float squares) {
    squares = warp_reduce(squares, add_values());
    if (threadIdx.x % 32 == 0)
        task.shared.squares[threadIdx.x / 32] = squares;
}

/* The norm's factor is applied to the products, which are linear in it. */
FORMAT_FUNCTION float norm_factor(const matvec_task &task) {
    if (!task.norm_weight)
        return 1;
    u32 warp = threadIdx.x % MATVEC_MAX_WARPS;
    float squares =
        warp_reduce(warp < blockDim.x / 32 ? task.shared.squares[warp] : 0.0f, add_values());
    float variance = __fdividef(squares, task.args.columns) + task.args.epsilon;
    return variance == 0 || !task.known ? 0 : rsqrtf(variance);
}

/* A folded row has a partial sum for each piece that the ends of its rows and slices cut it into.
 * With a gate, every other one is the gate's. */
FORMAT_FUNCTION u32 sums_per_row(const matvec_task &task, u32 width) {
    return width + (((1 << task.fold) - 1) << task.gated);
}

FORMAT_FUNCTION void write_rows(const matvec_task &task, u32 width) {
    const matvec_args &args = task.args;
    const float *sums = (const float *)(dynamic_memory + args.sums_at);
    await_async_floats();
    __syncthreads();
    const matvec_ending ending = task.shared.ending;
    const float factor = norm_factor(task);
#pragma unroll 1
    for (u32 row = threadIdx.x; row < task.rows; row += blockDim.x) {
        float value = 0;
        float gate = 0;
        const u32 within = row % (1 << task.fold), lanes = args.columns / INTEGER_LANE_COLUMNS;
        const u32 first = within * lanes / 32 << task.gated;
        const u32 end = task.folds ? divide_up((within + 1) * lanes, 32) << task.gated : width;
        const float *own =
            sums + (row >> task.fold) * sums_per_row(task, width) + (within << task.gated);
#pragma unroll 2
        for (u32 i = first; task.known && i < end; i += 1 + task.gated) {
            value += own[i];
            gate += own[i + task.gated];
        }
        value = value * factor * ending.scale + (ending.bias ? ending.bias[row] : 0);
        if (task.gated || ending.gate_values)
            value *= activate(task.gated ? gate * factor * args.matrices[1].scale
                                         : ending.gate_values[row],
                              HAS(WITH_GELU));
        if (ending.residual)
            value +=
                row < MATVEC_EARLY_RESIDUALS ? task.shared.residuals[row] : ending.residual[row];
        ending.output[row] = value;
    }
}

/* With this bit, a piece's third byte is how far past the warp's sums its own go. */
enum : u32 { PIECE_LEADS = 1u << 31, PIECE_OFFSET_SHIFT = 16 };

FORMAT_FUNCTION u32 find_piece(const matvec_task &task, u32 slice) {
    const u32 lane = threadIdx.x % 32, lanes = task.args.columns / INTEGER_LANE_COLUMNS;
    const u32 row = (slice * 32 + lane) / lanes, place = slice * 32 + lane - row * lanes;
    return min(lane + lanes - 1 - place, 31u) | (row * 4 << task.gated) << PIECE_OFFSET_SHIFT |
           (row >> task.fold || (lane && place) ? 0 : PIECE_LEADS);
}

/* The first lane of each piece gets its sum. */
FORMAT_FUNCTION float sum_piece(float value, u32 piece) {
    UNROLL
    for (u32 distance = 1; distance < 32; distance *= 2)
        asm volatile("{ .reg .pred inside; .reg .f32 other;\n"
                     "shfl.sync.down.b32 other|inside, %0, %1, %2, 0xffffffff;\n"
                     "@inside add.f32 %0, %0, other; }"
                     : "+f"(value)
                     : "r"(distance), "r"(piece));
    return value;
}

/* One warp's pass down a slice of the weight or of its gate. */
struct strip_run {
    u32 slice;
    u32 count; /* rows */
    u32 stages;
    u32 size;                   /* of the slice, in bytes */
    u32 step;                   /* from one of its rows to the next */
    const unsigned char *start; /* in its first row */
    u32 sums;                   /* a shared address, and how far it moves with each row */
    u32 sums_step;
    u32 piece;      /* the last lane of the same row; and if this is the first, see PIECE_LEADS */
    u32 release_at; /* the rows left when it lets the next kernel start, or 0 */
    bool adds;      /* to the sums of an earlier strip */
};

/* A Lane has BYTES, those of a block; load(task, slice); and dot(shared address of the slice). */
template <class Lane>
FORMAT_FUNCTION void multiply_strip(const matvec_task &task, warp_ring &ring,
                                    const strip_run &run) {
    constexpr bool ALIGNED = Lane::BYTES % 16 == 0;
    Lane lane;
    lane.load(task, run.slice);
    const unsigned char *ahead = run.start + (byte_offset)run.stages * run.step;
    u32 lead = (u32)(size_t)run.start;
    u32 kept = run.sums;
#pragma unroll 1
    for (u32 left = run.count; left; left--) {
        float sum = lane.dot(ring.await() + (ALIGNED ? 0 : lead % 16));
        if (left == run.release_at)
            release_next_kernel();
        if (left > run.stages)
            ring.fetch<ALIGNED>(ring.current, ahead, run.size);
        ring.advance();
        if (task.folds) {
            sum = sum_piece(sum, run.piece);
            if (run.piece & PIECE_LEADS)
                *shared_at<float>(kept + __byte_perm(run.piece, 0, 0x4442)) = sum;
        } else {
            if (run.adds && threadIdx.x % 32 == 0)
                sum += *shared_at<float>(kept);
            sum = warp_reduce(sum, add_values());
            if (threadIdx.x % 32 == 0)
                *shared_at<float>(kept) = sum;
        }
        ahead += run.step;
        lead += run.step;
        kept += run.sums_step;
    }
}

/* The warps form groups, which take rows in turn, and each warp of a group takes a strip at a time.
 * A Method has prepare(task), which the whole block runs once, and multiply(task, ring, run). */
template <class Method> FORMAT_FUNCTION void stream_rows(matvec_task &task) {
    const matvec_args &args = task.args;
    const u32 warp = uniform(threadIdx.x / 32);
    const u32 memory = uniform(shared_address(dynamic_memory));
    const u32 row_bytes = task.row_bytes << task.fold;
    const u32 strips = divide_up(row_bytes, task.slice_bytes) << task.gated;
    const u32 width = min(strips, blockDim.x / 32) & ~task.gated;
    const u32 warp_groups = blockDim.x / 32 / width;
    const u32 warp_group = warp / width;
    const u32 stage_bytes = STAGE_BYTES(task.slice_bytes);

    strip_run run;
    run.count = warp_group < warp_groups
                    ? ((task.rows >> task.fold) + warp_groups - 1 - warp_group) / warp_groups
                    : 0;
    run.stages = min(args.rings_size / (stage_bytes * width * warp_groups), (u32)RING_MAX_STAGES);
    run.step = warp_groups * task.row_stride << task.fold;
    run.sums = memory + args.sums_at +
               (warp + warp_group * (sums_per_row(task, width) - width)) * sizeof(float);
    run.sums_step = warp_groups * sums_per_row(task, width) * sizeof(float);
    run.piece =
        task.folds ? pinned(find_piece(task, (warp - warp_group * width) >> task.gated)) : 0;
    warp_ring ring(memory + args.rings_at + warp * run.stages * stage_bytes,
                   run.count ? run.stages : 0, stage_bytes);
    run.release_at = warp ? 0 : MATVEC_RELEASE_BYTES / (run.step << task.gated) + 1;

    /* Fills the ring for a strip. An expert outside the stack leaves it nothing to do. */
    const u32 count = run.count;
    auto start = [&](u32 strip, u32 expert) {
        run.count = expert < args.experts ? count : 0;
        run.slice = strip >> task.gated;
        run.size = min(task.slice_bytes, row_bytes - run.slice * task.slice_bytes);
        run.start =
            (strip & task.gated ? task.gate_weight : task.weight) +
            ((byte_offset)expert * task.matrix_rows + task.first_row + (warp_group << task.fold)) *
                task.row_stride +
            run.slice * task.slice_bytes;
#pragma unroll 1
        for (u32 i = 0, stage = ring.current; i < min(run.stages, run.count); i++) {
            ring.fetch<false>(stage, run.start + (byte_offset)i * run.step, run.size);
            stage = ring.after(stage);
        }
    };
    const bool guesses = task.folds && HAS(WITH_EARLY_IDS);
    if (task.has_ids && !guesses)
        await_previous_kernel();
    u32 expert = task.has_ids ? read_expert(task) : 0;

    /* The next kernel's rings should fill as these drain, not ahead of this kernel's input. */
    if (warp == 0 && (count <= run.release_at || strips > width || expert >= args.experts))
        release_next_kernel();

#pragma unroll 1
    for (u32 strip = warp - warp_group * width; strip < strips; strip += width) {
        start(strip, expert);
        run.adds = !task.folds && strip >= width;
        if (!run.adds) {
            await_previous_kernel();
            const u32 loaded = guesses ? __ldcg(task.id) : expert;
            Method::prepare(task);
            if (warp == 0)
                fetch_residuals(task);
            if (guesses && __any_sync(WHOLE_WARP, loaded != expert)) {
#pragma unroll 1
                for (u32 i = 0; i < min(run.stages, run.count); i++, ring.advance())
                    ring.await();
                start(strip, expert = read_expert(task));
            }
            if (task.has_ids)
                settle_expert(task, expert);
        }
        Method::multiply(task, ring, run);
        if (task.folds) /* a folded row has no more strips than there are warps */
            break;
    }
    write_rows(task, width);
}
