/* Lowers the scores of the tokens that were picked. Each workgroup takes one. */
#define penalise_buffers(B) B(scores) B(picked)
#define penalise_scalars(U, F) U(count) F(penalty)

KERNEL(penalise) {
    u32 id = read_u32(picked, GROUP);
    if (THREAD == 0u && id < args.count)
        write_f32(scores, id, read_f32(scores, id) - args.penalty);
}
