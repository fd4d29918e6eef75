/* The fake's libraries, which compile.py builds and the build folder keeps. */
#include "metal/fake.h"

#include "platform/error.h"
#include "platform/file.h"
#include "platform/library.h"

#include <inttypes.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct mtl_library {
    fake_object object;
    void *module;
};

static uint64_t hash(const char *text) {
    uint64_t value = 0;
    for (; *text; text++)
        value = (value ^ (uint8_t)*text) * 0x9e3779b97f4a7c15U + 1;
    return value;
}

/* The script's messages go to `log`. An empty FAKE_CLANG leaves out its checks. */
static bool run_script(char *source_path, char *output, FILE *log) {
    char *arguments[] = {FAKE_PYTHON, FAKE_SCRIPT, source_path, output, FAKE_CXX, FAKE_CLANG, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(log), STDERR_FILENO);
    pid_t child;
    int outcome = 0;
    VALIDATE(posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ) == 0);
    VALIDATE(waitpid(child, &outcome, 0) == child);
    posix_spawn_file_actions_destroy(&actions);
    return outcome == 0;
}

/* Other processes may be building the same module, so it is renamed into place. */
static gpuhal_status build(const char *source, const char *path) {
    char source_path[GHAL_PATH_SIZE + 32];
    char draft[GHAL_PATH_SIZE + 32];
    snprintf(source_path, sizeof source_path, "%s.%d.metal", path, (int)getpid());
    snprintf(draft, sizeof draft, "%s.%d", path, (int)getpid());
    FILE *file = fopen(source_path, "w");
    FILE *log = tmpfile();
    VALIDATE(file && log && fputs(source, file) >= 0 && fclose(file) == 0);
    bool built = run_script(source_path, draft, log) && rename(draft, path) == 0;
    char message[GHAL_MESSAGE_SIZE] = "";
    rewind(log);
    message[fread(message, 1, sizeof message - 1, log)] = '\0';
    fclose(log);
    remove(source_path);
    return built ? GPUHAL_OK : GHAL_FAIL(GPUHAL_ERROR_COMPILE, "%s", message);
}

static gpuhal_status load(const char *source, void **module) {
    char path[GHAL_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".so", FAKE_CACHE, hash(source));
    if (!ghal_path_exists(path))
        GHAL_TRY(build(source, path));
    GHAL_TRY(ghal_library_open((const char *[]){path, NULL}, module));
    void (**hook)(void);
    VALIDATE(ghal_library_find(*module, "barrier_hook", &hook));
    if (!*hook)
        *hook = fake_barrier;
    return GPUHAL_OK;
}

static void destroy_library(void *object) {
    ghal_library_close(((mtl_library *)object)->module);
}

gpuhal_status ghal_mtl_compile(mtl_device *device, const char *source, mtl_library **library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    VALIDATE(device);
    void *module = NULL;
    pthread_mutex_lock(&lock);
    gpuhal_status status = load(source, &module);
    pthread_mutex_unlock(&lock);
    GHAL_TRY(status);
    *library = fake_new(sizeof(mtl_library), destroy_library);
    (*library)->module = module;
    return GPUHAL_OK;
}

gpuhal_status ghal_mtl_new_pipeline(mtl_device *device, mtl_library *library, const char *entry,
                                    mtl_pipeline **pipeline, mtl_pipeline_facts *facts) {
    VALIDATE(device);
    char name[256];
    const compiled_kernel *kernel;
    snprintf(name, sizeof name, "kernel_%s", entry);
    if (!ghal_library_find(library->module, name, &kernel))
        return GHAL_FAIL(GPUHAL_ERROR_NOT_FOUND, "the code has no kernel named '%s'", entry);
    /* Below the device's limit, as for a kernel that needs many registers. */
    *facts = (mtl_pipeline_facts){FAKE_MOST_THREADS / 2, kernel->declared_shared_size};
    *pipeline = fake_new(sizeof(mtl_pipeline), NULL);
    (*pipeline)->kernel = kernel;
    (*pipeline)->max_threads = facts->max_threads;
    return GPUHAL_OK;
}
