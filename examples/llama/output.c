#include "output.h"

#include "common/output.h"

void print_token(const engine *e, printer *out, int32_t id) {
    char number[16];
    snprintf(number, sizeof number, "%s%d", e->reply.count > 0 ? "," : "", id);
    printer_write(out, e->tokenizer ? tokenizer_decode(e->tokenizer, id) : span_of(number));
}

gpuhal_status write_logits(const engine *e, const char *path) {
    cli_output out;
    CLI_TRY(cli_output_open(path, &out));
    for (uint32_t i = 0; i < e->config.vocabulary; i++) {
        uint32_t bits;
        memcpy(&bits, &e->logits[i], sizeof bits);
        for (int shift = 0; shift < 32; shift += 8)
            cli_output_write(&out, &(uint8_t){(uint8_t)(bits >> shift)}, 1);
    }
    return cli_output_close(&out, GPUHAL_OK);
}

gpuhal_status fetch_and_write_logits(const engine *e, const stage *last, const char *path) {
    gpuhal_buffer *logits = last->transformer.logits;
    CLI_TRY(stage_fetch(last, e->logits, logits, e->config.vocabulary * sizeof(float)));
    return write_logits(e, path);
}
