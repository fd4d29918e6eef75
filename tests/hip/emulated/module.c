/* The emulated hiprtc and modules. A compiled program is its own source, checked; loading it builds
 * that for the host. */
#include "hip/emulated/emulated.h"

#include <dlfcn.h>
#include <elf.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOG_SIZE = 4096 };

struct _hiprtcProgram { /* NOLINT(bugprone-reserved-identifier): hiprtc.h's name */
    char log[LOG_SIZE];
    char source[];
};

struct ihipModule_t {
    void *library;
};

static atomic_int compilations;

int emulated_compilations(void) {
    return compilations;
}

static bool run_compiler(const char *source_path, const char *library_path, FILE *log) {
    const char *arguments[] = {"sh", COMPILE_SCRIPT, CLANG, source_path, library_path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (log)
        posix_spawn_file_actions_adddup2(&actions, fileno(log), STDERR_FILENO);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, "sh", &actions, NULL, (char *const *)arguments, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

/* With no `library`, it only checks the source. */
static bool compile(const char *source, void **library, FILE *log) {
    char source_path[] = SCRATCH_FOLDER "/kernel-XXXXXX";
    char library_path[sizeof source_path + sizeof ".so"];
    int file = mkstemp(source_path);
    if (file < 0)
        return false;
    snprintf(library_path, sizeof library_path, "%s.so", source_path);
    bool built = dprintf(file, "%s", source) >= 0 &&
                 run_compiler(source_path, library ? library_path : NULL, log);
    if (built && library)
        built = (*library = dlopen(library_path, RTLD_NOW)) != NULL;
    close(file);
    unlink(source_path);
    unlink(library_path);
    return built;
}

const char *hiprtcGetErrorString(hiprtcResult result) {
    return result == HIPRTC_ERROR_COMPILATION ? "HIPRTC_ERROR_COMPILATION" : "the emulator refused";
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram *prog, const char *src, const char *name,
                                 int numHeaders, const char *CONST_FROM_ROCM_7 *headers,
                                 const char *CONST_FROM_ROCM_7 *includeNames) {
    if (!name || numHeaders || headers || includeNames)
        return HIPRTC_ERROR_INVALID_INPUT;
    *prog = object_create(sizeof **prog + strlen(src) + 1);
    memcpy((*prog)->source, src, strlen(src) + 1);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram *prog) {
    return object_destroy(*prog) == hipSuccess ? HIPRTC_SUCCESS : HIPRTC_ERROR_INVALID_PROGRAM;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram prog, int numOptions,
                                  const char *CONST_FROM_ROCM_7 *options) {
    char architecture[128];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s", current_gpu()->target);
    if (!numOptions || strcmp(options[0], architecture) != 0)
        return HIPRTC_ERROR_INVALID_OPTION;
    FILE *log = tmpfile();
    if (!log)
        return HIPRTC_ERROR_INTERNAL_ERROR;
    compilations++;
    bool valid = compile(prog->source, NULL, log);
    rewind(log);
    prog->log[fread(prog->log, 1, LOG_SIZE - 1, log)] = '\0';
    fclose(log);
    return valid ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}

/* As in ROCm, the log comes with no NUL. */
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram prog, size_t *logSizeRet) {
    *logSizeRet = strlen(prog->log);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram prog, char *log) {
    size_t size;
    hiprtcGetProgramLogSize(prog, &size);
    memcpy(log, prog->log, size);
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram prog, size_t *codeSizeRet) {
    *codeSizeRet = strlen(prog->source) + 1;
    return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram prog, char *code) {
    memcpy(code, prog->source, strlen(prog->source) + 1);
    return HIPRTC_SUCCESS;
}

/* A real code object can only be the library's own. If it is for this GPU, its source runs. */
hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    const char *source = image;
    if (strncmp(source, ELFMAG, SELFMAG) == 0) {
        static const char matvec[] = "portable_integer_matvec";
        const Elf64_Ehdr *header = image;
        if ((header->e_flags & 0xff) != current_gpu()->elf_machine)
            return hipErrorNoBinaryForGpu;
        source = memmem(image, header->e_shoff, matvec, strlen(matvec))
                     ? "#include \"" OPS_FOLDER "/ghal_hip_matvec_kernels.dir/hip.hip\"\n"
                     : "#include \"" OPS_FOLDER "/ghal_hip_kernels.dir/hip.hip\"\n";
    }
    void *library;
    if (!compile(source, &library, NULL))
        return hipErrorInvalidImage;
    *module = object_create(sizeof **module);
    (*module)->library = library;
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    dlclose(module->library);
    return object_destroy(module);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
    REQUIRE_CURRENT(module);
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s_entry", kname);
    *function = dlsym(module->library, symbol);
    return *function ? hipSuccess : remember_error(hipErrorNotFound);
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attrib, hipFunction_t hfunc) {
    *value = attrib == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? MAX_KERNEL_THREADS : 0;
    return hfunc ? hipSuccess : hipErrorInvalidHandle;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
    if (extra || sharedMemBytes > SHARED_BYTES)
        return hipErrorInvalidValue;
    if (blockDimX * blockDimY * blockDimZ > MAX_KERNEL_THREADS)
        return hipErrorLaunchFailure;
    hipError_t result = hipStreamSynchronize(stream);
    if (result == hipSuccess && !getenv("EMULATED_HIP_SKIPS_KERNELS"))
        run_grid((const machine_entry *)f, (dim3){gridDimX, gridDimY, gridDimZ},
                 (dim3){blockDimX, blockDimY, blockDimZ}, kernelParams);
    return result;
}
