/* Entries for a cli_option table that several commands have. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#define CLI_FILE_OPTION(target) \
    { "FILE", NULL, "a GGUF file, or any shard of one", .required = true, .text = (target) }
#define CLI_DEVICE_OPTION(target)                                                     \
    {                                                                                 \
        "--device", "ID", "a device (cuda:0) or a backend (cuda); default: the best", \
            .text = (target)                                                          \
    }
#define CLI_JSON_OPTION(target) \
    { "--json", NULL, "print one JSON object", .flag = (target) }
#define CLI_HEADROOM_OPTION(target) \
    { "--headroom", "SIZE", "leave this much of each device free", .size = (target) }
#define CLI_WAIT_OPTION(target) \
    { "--wait", "SECONDS", "wait this long for room", .seconds = (target) }

#endif
