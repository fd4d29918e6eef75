/* Other processes, as fork and a shell give them elsewhere. */
#ifndef TEST_WINDOWS_PROCESSES_H
#define TEST_WINDOWS_PROCESSES_H

#include "support/check.h"

#include "platform/windows/system.h"

enum { PATIENCE_MILLISECONDS = 120000 };

/* A test program that is given arguments plays one of the other processes. */
const char *own_path(void);

/* Takes a whole command line. */
HANDLE start(const char *format, ...);
DWORD await_status(HANDLE process);

/* Fails if they left anything but its lock in the ledger at scratch_path(name). */
void remove_ledger(const char *name);

#endif
