#include "common/list.h"

#include <stdio.h>
#include <string.h>

bool cli_take_item(const char **list, char *item, size_t size) {
    const char *text = *list;
    size_t length = strcspn(text, ",");
    snprintf(item, size, "%.*s", (int)length, text);
    *list = text[length] ? text + length + 1 : NULL;
    return length < size;
}
