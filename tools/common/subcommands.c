#include "common/subcommands.h"

#include "common/args.h"

#include <stdio.h>
#include <string.h>

static void list_commands(FILE *stream, const char *program, const cli_command *commands) {
    fprintf(stream, "usage: %s COMMAND [options]\n\n", program);
    for (; commands->name; commands++)
        fprintf(stream, "  %-10s %s\n", commands->name, commands->summary);
    fprintf(stream, "\n'%s COMMAND --help' lists a command's options.\n", program);
}

int cli_run_command(const char *program, const cli_command *commands, int argc, char **argv) {
    if (argc < 2) {
        list_commands(stderr, program, commands);
        return CLI_USAGE;
    }
    if (cli_is_help(argv[1]) || strcmp(argv[1], "help") == 0) {
        list_commands(stdout, program, commands);
        return cli_finish(CLI_DONE);
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("%s %s\n", program, gpuhal_version());
        return cli_finish(CLI_DONE);
    }
    for (; commands->name; commands++)
        if (strcmp(commands->name, argv[1]) == 0)
            return cli_finish(commands->run(argc - 1, argv + 1));
    cli_usage_error(program, "unknown command '%s'", argv[1]);
}
