#ifndef GHAL_DIVISION_H
#define GHAL_DIVISION_H

#include <signal.h>

/* Keeps the handler of SIGFPE that a driver installed, for ghal_division_handler_retain. */
void ghal_division_handler_keep(const struct sigaction *action);

#endif
