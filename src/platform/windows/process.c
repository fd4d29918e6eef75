#include "platform/process.h"

#include "platform/windows/system.h"

#include <stdlib.h>
#include <string.h>

uint64_t ghal_process_id(void) {
    return GetCurrentProcessId();
}

ghal_process ghal_process_self(void) {
    return (ghal_process){ghal_process_id(), 1};
}

const char *ghal_process_name(void) {
    static _Thread_local char path[MAX_PATH];
    GetModuleFileNameA(NULL, path, sizeof path);
    const char *slash = strrchr(path, '\\');
    return slash ? slash + 1 : path;
}

/* An ended process can still be opened, for as long as anyone has a handle to it. */
bool ghal_process_has_ended(ghal_process process, ghal_process self) {
    if (process.space != self.space || !process.id || process.id > MAXDWORD)
        return false;
    HANDLE handle = OpenProcess(SYNCHRONIZE, FALSE, (DWORD)process.id);
    if (!handle)
        return GetLastError() == ERROR_INVALID_PARAMETER;
    bool ended = WaitForSingleObject(handle, 0) == WAIT_OBJECT_0;
    CloseHandle(handle);
    return ended;
}

uint64_t ghal_process_start_time(ghal_process process, ghal_process self) {
    (void)process, (void)self;
    return 0;
}

const char *ghal_process_variable(const char *name) {
    return getenv(name);
}

bool ghal_process_may_write(uint64_t end) {
    (void)end;
    return true;
}
