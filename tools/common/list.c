#include "common/list.h"

#include <stdio.h>
#include <string.h>

bool cli_take_item(const char **list, char *item, size_t size) {
    const char *text = *list + strspn(*list, " ");
    size_t length = strcspn(text, ",");
    *list = text[length] ? text + length + 1 : NULL;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    snprintf(item, size, "%.*s", (int)length, text);
    return length < size;
}
