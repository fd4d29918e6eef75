/* Whether two paths lead to one file that exists. */
#ifndef CLI_SAME_FILE_H
#define CLI_SAME_FILE_H

#include <stdbool.h>

bool cli_same_file(const char *first, const char *second);

#endif
