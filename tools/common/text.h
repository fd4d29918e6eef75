/* Text from files and users, made safe to print. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <gpuhal/base.h>

#include <stdio.h>

/* The length of the well-formed UTF-8 character that starts `text`, or zero. `size` is not zero. */
size_t cli_decode_utf8(const char *text, size_t size, uint32_t *code_point);

/* Whether a terminal would act on it rather than show it: controls and direction overrides. */
bool cli_is_control(uint32_t code_point);

/* Prints on one line, with controls and broken UTF-8 as \n, \x1b and so on. Returns the number of
 * characters printed, for padding a column. With a NULL stream it only counts. */
size_t cli_print_text(FILE *stream, const char *text, size_t size);

#endif
