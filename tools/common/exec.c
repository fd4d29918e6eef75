#include "common/exec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>

enum { LONGEST_LINE = 32767 };

bool cli_set_variable(const char *name, const char *value) {
    return _putenv_s(name, value) == 0;
}

/* A program splits its own line. Backslashes are special only before a quote, where they double. */
static char *append_word(char *end, const char *word) {
    bool quoted = !word[0] || strpbrk(word, " \t\n\v\"");
    if (quoted)
        *end++ = '"';
    for (const char *at = word; *at; at++) {
        char next = at[strspn(at, "\\")];
        if (quoted && (next == '"' || !next))
            *end++ = '\\';
        *end++ = *at;
    }
    if (quoted)
        *end++ = '"';
    return end;
}

gpuhal_status cli_exec(char **command) {
    static char line[2 * LONGEST_LINE + 4];
    char *end = line;
    for (char **word = command; *word; word++) {
        if ((size_t)(end - line) + strlen(*word) > LONGEST_LINE)
            return gpuhal_fail(GPUHAL_ERROR_LIMIT, "the command is too long for Windows");
        end = append_word(end, *word);
        *end++ = word[1] ? ' ' : '\0';
    }
    STARTUPINFOA start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &start, &child))
        return gpuhal_fail(GPUHAL_ERROR_SYSTEM, "cannot run %s: error %lu", command[0],
                           GetLastError());
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                       JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK};
    HANDLE job = CreateJobObjectA(NULL, NULL);
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, child.hProcess);
    SetConsoleCtrlHandler(NULL, TRUE); /* an interrupt is the program's to handle */
    ResumeThread(child.hThread);
    WaitForSingleObject(child.hProcess, INFINITE);
    DWORD status = 1;
    GetExitCodeProcess(child.hProcess, &status);
    ExitProcess(status);
}
#else
#include <unistd.h>

bool cli_set_variable(const char *name, const char *value) {
    return setenv(name, value, 1) == 0;
}

gpuhal_status cli_exec(char **command) {
    execvp(command[0], command);
    return gpuhal_fail(GPUHAL_ERROR_SYSTEM, "cannot run %s: %s", command[0], strerror(errno));
}
#endif
