/* A program whose first argument says what to do. */
#ifndef CLI_SUBCOMMANDS_H
#define CLI_SUBCOMMANDS_H

typedef struct cli_command {
    const char *name;
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
    const char *summary;
} cli_command;

/* The whole of main() for a program with subcommands. `commands` ends with a zeroed entry. */
int cli_run_command(const char *program, const cli_command *commands, int argc, char **argv);

#endif
