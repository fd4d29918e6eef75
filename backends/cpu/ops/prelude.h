/* The host's prelude, with a decoder for repacked weights. Only the library's own kernels meet
 * those, so the installed prelude lacks it. */
#include "codec/interleaved.h"
#include "kernels/dialects/host.h"

/* `encoding` is ghal_encoding_of's, and `offset` is in the file's form. */
static void decode_interleaved(u32 encoding, const uint8_t *memory, byte_offset offset, u32 first,
                               float *out) {
    const gpuhal_type_info *info = gpuhal_type_get_info(encoding & 255);
    const ghal_interleaved rows = {info->type, (uint64_t)(encoding >> 8) * info->block_bytes,
                                   (uint8_t *)memory};
    uint8_t block[GHAL_MAX_INTERLEAVED_BLOCK_BYTES];
    ghal_interleaved_read(&rows, block, offset, info->block_bytes);
    decode_any(info->type, block, first, out);
}

#undef decode_run
#define decode_run(buffer, offset, first, out)                                 \
    (args.type >> 8 ? decode_interleaved(args.type, (buffer) + args.source_at, \
                                         (offset)-args.source_at, first, out)  \
                    : decode_any(args.type, (buffer) + (offset), first, out))
