/* Lists with commas between their items. */
#ifndef CLI_LIST_H
#define CLI_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Copies the first item of *list without the spaces around it, and moves *list to the next or to
 * NULL. The item may be empty. Returns false if it had to be cut to fit. */
bool cli_take_item(const char **list, char *item, size_t size);

#endif
