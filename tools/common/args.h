/* Command lines, declared as tables. Wrong usage ends the program with CLI_USAGE. */
#ifndef CLI_ARGS_H
#define CLI_ARGS_H

#include "common/failure.h"

enum { CLI_MAX_LIST = 32 };

#define CLI_COUNT(array) (sizeof(array) / sizeof *(array))

/* Values given with commas, as in --threads 1,4,16. */
typedef struct cli_list {
    uint32_t count;
    uint64_t values[CLI_MAX_LIST];
} cli_list;

/* An option, or a positional argument if its name has no leading dash. Exactly one target is set;
 * it keeps its value when the option is not given. */
typedef struct cli_option {
    const char *name;  /* "--device" or "FILE" */
    const char *value; /* "ID" in the help; for a choice, its words: "host|device" */
    const char *help;
    const char *alias; /* "-d" */
    bool required;
    bool may_be_small; /* a size for which a few thousand, with no unit, is no mistake */

    bool *flag;
    const char **text;
    uint32_t *number; /* perhaps with k or M */
    uint32_t *seconds;
    uint64_t *size; /* bytes, or with a unit */
    int *choice;    /* the index of the word */
    cli_list *numbers;
    cli_list *sizes;
    cli_list *choices;
    char ***rest; /* everything after "--", ended by NULL */
} cli_option;

/* `usage` is the command's name, such as "gpuhal load". `options` ends with a zeroed entry and has
 * at most 64. argv[0] is skipped. --help prints the table and exits with CLI_DONE. */
void cli_parse(const char *usage, const cli_option *options, int argc, char **argv);

/* Whether `word` is --help or -h. */
bool cli_is_help(const char *word);

#endif
