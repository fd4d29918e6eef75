/* Turns a file's bytes into text that a terminal only displays. */
#include "gguf/escape.h"

#include "platform/numbers.h"
#include "platform/utf8.h"

#include <stdio.h>
#include <string.h>

enum { PIECE_SIZE = 12 };

/* C1 controls, direction marks and overrides, and line and paragraph separators. */
static bool steers_display(uint32_t code) {
    return (code >= 0x80 && code <= 0x9f) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Writes the first character's printable form, and returns how many bytes of `text` it took. */
static size_t escape_character(const uint8_t *text, size_t size, char piece[PIECE_SIZE]) {
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    uint32_t code;
    size_t length = ghal_decode_utf8(text, size, &code);
    if (text[0] < sizeof letters && letters[text[0]]) {
        snprintf(piece, PIECE_SIZE, "\\%c", letters[text[0]]);
    } else if (!length || code < 0x20 || code == 0x7f) {
        snprintf(piece, PIECE_SIZE, "\\x%02x", text[0]);
    } else if (steers_display(code)) {
        snprintf(piece, PIECE_SIZE, "\\u%04x", (unsigned)code);
    } else {
        memcpy(piece, text, length);
        piece[length] = '\0';
    }
    return length ? length : 1;
}

size_t gpuhal_escape_text(const char *text, size_t size, char *target, size_t capacity) {
    static const char ellipsis[] = "...";
    size_t length = 0;
    size_t cut = 0; /* the last boundary between characters that leaves room for the ellipsis */
    capacity = target ? capacity : 0;
    for (size_t at = 0; text && at < size;) {
        char piece[PIECE_SIZE];
        at += escape_character((const uint8_t *)text + at, size - at, piece);
        for (const char *next = piece; *next; next++, length++)
            if (length < capacity)
                target[length] = *next;
        if (length + sizeof ellipsis <= capacity)
            cut = length;
    }
    if (length < capacity) {
        target[length] = '\0';
    } else if (capacity) {
        size_t dots = ghal_min(capacity, sizeof ellipsis) - 1;
        memcpy(target + cut, ellipsis, dots);
        target[cut + dots] = '\0';
    }
    return length;
}

ghal_quoted ghal_quote(gpuhal_string name) {
    ghal_quoted quoted;
    size_t enough = ghal_min(name.size, sizeof quoted.text);
    gpuhal_escape_text(name.data, enough, quoted.text, sizeof quoted.text);
    return quoted;
}
