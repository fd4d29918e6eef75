#include "commands.h"
#include "common/subcommands.h"

int main(int argc, char **argv) {
    static const cli_command commands[] = {
        {"devices", command_devices, "list the devices"},
        {"inspect", command_inspect, "list a GGUF file's metadata and tensors"},
        {"load", command_load, "load a model to a device, and time it"},
        {"dump", command_dump, "load one tensor and write its bytes to a file"},
        {"plan", command_plan, "show what a model will take, and where its layers fit"},
        {"reserve", command_reserve, "run a command with device memory reserved for it"},
        {"selftest", command_selftest, "check a device's results, and print a report"},
        {"synth", command_synth, "write a model with random weights"},
        {0},
    };
    return cli_run_command("gpuhal", commands, argc, argv);
}
