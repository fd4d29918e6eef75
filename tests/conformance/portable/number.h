/* Each workgroup adds its number to a word. It has no scalars. */
#define number_buffers(B) B(input) B(output)
#define number_scalars(U, F)

KERNEL(number) {
    if (THREAD == 0u)
        write_u32(output, GROUP, read_u32(input, GROUP) + GROUP);
}
