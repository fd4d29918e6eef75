#include "processes.h"

#include "support/gguf_writer.h"

#include <stdio.h>

const char *own_path(void) {
    static char path[MAX_PATH];
    GetModuleFileNameA(NULL, path, sizeof path);
    return path;
}

HANDLE start(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    PROCESS_INFORMATION child;
    assert_true(CreateProcessA(NULL, line, NULL, NULL, FALSE, 0, NULL, NULL,
                               &(STARTUPINFOA){.cb = sizeof(STARTUPINFOA)}, &child));
    CloseHandle(child.hThread);
    return child.hProcess;
}

DWORD await_status(HANDLE process) {
    DWORD status = 0;
    assert_int_equal(WaitForSingleObject(process, PATIENCE_MILLISECONDS), WAIT_OBJECT_0);
    assert_true(GetExitCodeProcess(process, &status));
    CloseHandle(process);
    return status;
}

void remove_ledger(const char *name) {
    assert_true(DeleteFileA(scratch_path("%s/lock", name).text) &&
                RemoveDirectoryA(scratch_path("%s", name).text));
}
