#include "platform/folders.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void ghal_make_folders_above(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
#ifdef _WIN32
        mkdir(path);
#else
        mkdir(path, S_IRWXU);
#endif
        *slash = '/';
    }
}
