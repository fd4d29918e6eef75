/* Lists with commas between their items. */
#ifndef CLI_LIST_H
#define CLI_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Copies the first item of *list, which may be empty, and moves *list to the next or to NULL.
 * Returns false if the item had to be cut to fit. */
bool cli_take_item(const char **list, char *item, size_t size);

#endif
