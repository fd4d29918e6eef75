/* Building OpenCL C, through the cache on disk. */
#include "backends/opencl/objects.h"

#include "backends/common/binaries.h"
#include "backends/common/code.h"
#include "platform/error.h"
#include "platform/process.h"

#include <stdio.h>
#include <string.h>

enum { FIELD_SIZE = 1024, IDENTITY_FIELDS = 5 };

/* All that a binary depends on, as one text that is also its key: who built it, the options, and
 * the source. Each part ends in NUL. */
typedef struct recipe {
    const opencl_device *device;
    char *text;
    size_t size;
    size_t room;
    const char *options;
    const char *source;
} recipe;

#define APPEND(r, ...) \
    ((r)->size += (size_t)snprintf((r)->text + (r)->size, (r)->room - (r)->size, __VA_ARGS__))

static void append_identity(recipe *r, const opencl_adapter *adapter) {
    static const cl_device_info names[] = {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION,
                                           CL_DRIVER_VERSION};
    char field[FIELD_SIZE] = "";
    adapter->driver->clGetPlatformInfo(adapter->platform, CL_PLATFORM_VERSION, sizeof field - 2,
                                       field, NULL);
    APPEND(r, "%s\n", field);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (opencl_query(adapter, names[i], field, sizeof field - 2))
            APPEND(r, "%s\n", field);
}

static void fill_recipe(recipe *r, const opencl_adapter *adapter, const char *folder,
                        const char *source, size_t size) {
    append_identity(r, adapter);

    r->options = r->text + ++r->size;
    ghal_opencl_build_options(adapter, r->text + r->size, FIELD_SIZE);
    r->size += strlen(r->options);
    /* Some compilers take quotes as part of the name, so they go only where they must. */
    if (folder && *folder)
        APPEND(r, strchr(folder, ' ') ? " -I \"%s\"" : " -I %s", folder);

    r->source = memcpy(r->text + ++r->size, source, size);
    r->size += size;
}

static gpuhal_status write_recipe(const opencl_device *device, const gpuhal_kernel_desc *desc,
                                  recipe *r) {
    const char *folder = desc->include_directory;
    GHAL_REQUIRE(!folder || !strchr(folder, '"'), "OpenCL takes no quote in include_directory");
    size_t size;
    char *source = ghal_source_with_constants(device->context, desc, &size);
    if (!source)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    r->room = (IDENTITY_FIELDS + 2) * FIELD_SIZE + size + (folder ? strlen(folder) : 0);
    r->text = gpuhal_host_allocate(device->context, r->room);
    if (r->text)
        fill_recipe(r, device->adapter, folder, source, size);
    gpuhal_host_free(device->context, source);
    return r->text ? GPUHAL_OK : GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
}

static cl_int build(const opencl_device *device, cl_program program, const recipe *r) {
    return device->driver->clBuildProgram(program, 1, &device->adapter->handle, r->options, NULL,
                                          NULL);
}

static void *load(const void *job, const unsigned char *binary, size_t size) {
    const opencl_device *device = ((const recipe *)job)->device;
    cl_int result;
    cl_program program = device->driver->clCreateProgramWithBinary(
        device->handle, 1, &device->adapter->handle, &size, &binary, NULL, &result);
    if (program && build(device, program, job) != CL_SUCCESS) {
        device->driver->clReleaseProgram(program);
        program = NULL;
    }
    return program;
}

static void store(const void *job, void *program, const ghal_cache_key *key) {
    const opencl_device *device = ((const recipe *)job)->device;
    const opencl_driver *driver = device->driver;
    size_t size = 0;
    driver->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *binary = size ? gpuhal_host_allocate(device->context, size) : NULL;
    if (binary && driver->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary,
                                           NULL) == CL_SUCCESS)
        ghal_disk_cache_write(key, binary, size);
    gpuhal_host_free(device->context, binary);
}

static void append_log(const opencl_device *device, cl_program program) {
    const opencl_driver *driver = device->driver;
    cl_device_id handle = device->adapter->handle;
    size_t size = 0;
    driver->clGetProgramBuildInfo(program, handle, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = gpuhal_host_allocate(device->context, size + 1);
    if (log && driver->clGetProgramBuildInfo(program, handle, CL_PROGRAM_BUILD_LOG, size, log,
                                             NULL) == CL_SUCCESS)
        gpuhal_fail(GPUHAL_ERROR_COMPILE, "%s\n%s", gpuhal_last_error(), log);
    gpuhal_host_free(device->context, log);
}

static gpuhal_status compile(const void *job, void **compiled) {
    const recipe *r = job;
    const opencl_device *device = r->device;
    cl_int result;
    cl_program program = device->driver->clCreateProgramWithSource(
        device->handle, 1, (const char *[]){r->source}, NULL, &result);
    GHAL_TRY(opencl_check(result, "clCreateProgramWithSource"));
    gpuhal_status status = opencl_check(build(device, program, r), "clBuildProgram");
    if (status == GPUHAL_OK) {
        *compiled = program;
    } else {
        append_log(device, program);
        device->driver->clReleaseProgram(program);
    }
    return status;
}

/* Errs towards yes. The key cannot tell when an included file changes. */
static bool may_include_files(const char *source) {
    for (const char *at = source; (at = strchr(at, '#')); at++)
        if (strncmp(at + 1 + strspn(at + 1, " \t\\\r\n"), "include", strlen("include")) == 0)
            return true;
    return false;
}

/* PoCL and NVIDIA's driver build through files, the largest a little over 1 MiB, and their LLVM
 * ends the process if it cannot write one. */
static gpuhal_status check_file_size_limit(void) {
    enum { NEEDED_MIB = 2 };
    if (ghal_process_may_write((uint64_t)NEEDED_MIB << 20))
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                     "OpenCL builds kernels through files, and needs ulimit -f to allow %d MiB",
                     NEEDED_MIB);
}

static gpuhal_status make_program(void *state, const gpuhal_kernel_desc *desc, void **made) {
    static const ghal_build_steps steps = {"OpenCL program", load, compile, store};
    const opencl_device *device = state;
    GHAL_TRY(check_file_size_limit());
    recipe r = {.device = device};
    GHAL_TRY(write_recipe(device, desc, &r));
    const ghal_cache_key key = {"opencl", r.text, r.size};
    gpuhal_status status = ghal_build_through_cache(
        device->context, &steps, &r, may_include_files(r.source) ? NULL : &key, desc->entry, made);
    gpuhal_host_free(device->context, r.text);
    return status;
}

static void release_program(void *device, void *program) {
    ((opencl_device *)device)->driver->clReleaseProgram(program);
}

const ghal_module_maker ghal_opencl_program_maker = {make_program, release_program};
