#include "common/text.h"

#include <string.h>

size_t cli_decode_utf8(const char *text, size_t size, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

bool cli_is_control(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) || code_point == 0x61c ||
           code_point == 0x200e || code_point == 0x200f ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

static size_t print_escape(FILE *stream, uint32_t value, bool is_byte) {
    char escape[16];
    const char *named = value == '\n' ? "n" : value == '\t' ? "t" : value == '\r' ? "r" : NULL;
    if (named)
        snprintf(escape, sizeof escape, "\\%s", named);
    else
        snprintf(escape, sizeof escape, is_byte ? "\\x%02x" : "\\u%04x", (unsigned)value);
    if (stream)
        fputs(escape, stream);
    return strlen(escape);
}

size_t cli_print_text(FILE *stream, const char *text, size_t size) {
    size_t printed = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code_point = 0;
        size_t length = cli_decode_utf8(text + at, size - at, &code_point);
        if (length == 0 || cli_is_control(code_point)) {
            printed += print_escape(stream, code_point, length <= 1);
        } else {
            printed++;
            if (stream)
                fwrite(text + at, 1, length, stream);
        }
        at += length ? length : 1;
    }
    return printed;
}
