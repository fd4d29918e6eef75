/* Handing this process over to another program. */
#ifndef CLI_EXEC_H
#define CLI_EXEC_H

#include <gpuhal/base.h>

/* For the program to inherit. */
bool cli_set_variable(const char *name, const char *value);

/* Returns only on a failure. `command` ends in NULL. Windows has no exec, so there this process
 * waits and exits with the program's status, and the program ends if this process is killed. */
gpuhal_status cli_exec(char **command);

#endif
