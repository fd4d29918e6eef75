/* gpuhal reserve. The command replaces this process, so that its signals and exit status are its
 * own, and the reservation ends exactly when it does. */
#include "commands.h"
#include "common/cli.h"
#include "common/exec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "gpuhal reserve";

static gpuhal_status export_reservation(const gpuhal_reservation *held) {
    const char *outer = getenv(GPUHAL_INHERIT_VARIABLE);
    char ids[1024];
    int length = snprintf(ids, sizeof ids, "%s%s%" PRIu64, outer ? outer : "",
                          outer && outer[0] ? "," : "", held->id);
    if (length >= (int)sizeof ids || !cli_set_variable(GPUHAL_INHERIT_VARIABLE, ids) ||
        !cli_set_variable("GPUHAL_RESERVED_DEVICE", held->device))
        return gpuhal_fail(GPUHAL_ERROR_SYSTEM, "cannot set " GPUHAL_INHERIT_VARIABLE);
    return GPUHAL_OK;
}

static void write_json(const gpuhal_reservation *held) {
    cli_json json = {.stream = stdout};
    cli_json_begin_object(&json, NULL);
    cli_json_unsigned(&json, "id", held->id);
    cli_json_string(&json, "device", held->device);
    cli_json_unsigned(&json, "bytes", held->bytes);
    cli_json_end_object(&json);
    fflush(stdout);
}

/* Returns only on a failure. */
static gpuhal_status run(gpuhal_allocator *allocator, const gpuhal_reservation_desc *desc,
                         char **command, bool json) {
    gpuhal_reservation held = {.struct_size = sizeof held};
    CLI_TRY(gpuhal_allocator_reserve(allocator, desc, &held));
    gpuhal_status status = gpuhal_allocator_pass_on(allocator, held.id);
    if (status == GPUHAL_ERROR_UNAVAILABLE) /* the user turned the ledger off */
        fprintf(stderr, "warning: %s\n", gpuhal_last_error());
    else
        CLI_TRY(status == GPUHAL_OK ? export_reservation(&held) : status);
    if (json)
        write_json(&held);
    return cli_exec(command);
}

int command_reserve(int argc, char **argv) {
    gpuhal_reservation_desc desc = {.struct_size = sizeof desc};
    uint64_t headroom = 0;
    uint32_t seconds = 0;
    bool fallback = false;
    bool json = false;
    char **command = NULL;
    const cli_option options[] = {
        {"SIZE", NULL, "bytes, or with a unit: 20G", .required = true, .size = &desc.bytes},
        CLI_DEVICE_OPTION(&desc.device),
        {"--fallback", NULL, "take another device if that one is full", .flag = &fallback},
        CLI_WAIT_OPTION(&seconds),
        CLI_HEADROOM_OPTION(&headroom),
        {"--label", "TEXT", "shown by gpuhal devices; default: the command", .text = &desc.label},
        CLI_JSON_OPTION(&json),
        {"COMMAND", NULL, "runs with the reservation", .required = true, .rest = &command},
        {0},
    };
    cli_parse(usage, options, argc, argv);
    if (desc.bytes == 0)
        cli_usage_error(usage, "SIZE is zero");
    desc.flags = fallback ? GPUHAL_RESERVE_FALLBACK : 0;
    desc.timeout = cli_nanoseconds(seconds);
    if (!desc.label)
        desc.label = strrchr(command[0], '/') ? strrchr(command[0], '/') + 1 : command[0];

    gpuhal_allocator *allocator = NULL;
    gpuhal_status status = cli_create_allocator(0, headroom, &allocator);
    int exit_status =
        cli_report(status == GPUHAL_OK ? run(allocator, &desc, command, json) : status);
    gpuhal_allocator_release(allocator);
    return exit_status;
}
