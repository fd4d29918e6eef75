#include "types.h"

#include "common/list.h"

#include <string.h>

const type_list all_types = {CLI_COUNT(all_types.items), {GPUHAL_WEIGHT_TYPES(TYPE_ID)}};

type_list types_parse(const char *usage, const char *names) {
    if (strcmp(names, "all") == 0)
        return all_types;
    type_list types = {0};
    while (names) {
        char name[32];
        cli_take_item(&names, name, sizeof name);
        gpuhal_type type;
        if (gpuhal_type_from_name(name, &type) != GPUHAL_OK)
            cli_usage_error(usage, "%s", gpuhal_last_error());
        if (!gpuhal_type_get_info(type)->has_decoder)
            cli_usage_error(usage, "%s is not a type of weights", name);
        if (types.count == CLI_COUNT(types.items))
            cli_usage_error(usage, "--type has too many names");
        types.items[types.count++] = type;
    }
    return types;
}
