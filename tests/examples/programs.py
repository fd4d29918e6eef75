"""Runs the built programs, which are in the folder that GPUHAL_BIN names."""

import json
import os
import subprocess
import tempfile
import unittest
from functools import cache
from pathlib import Path
from typing import Any

Argument = str | bytes | int | Path

BIN = Path(os.environ["GPUHAL_BIN"])


def command(program: str, *arguments: Argument) -> list[str | bytes]:
    words = [word if isinstance(word, bytes) else str(word) for word in arguments]
    return [str(BIN / program), *words]


def run(program: str, *arguments: Argument) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command(program, *arguments), capture_output=True, check=False)


@cache
def devices() -> list[str]:
    if "GPUHAL_TEST_DEVICE" in os.environ:
        return [os.environ["GPUHAL_TEST_DEVICE"]]
    listed = json.loads(run("gpuhal", "devices", "--json").stdout)["devices"]
    assert listed, "the CPU is always listed"
    return [device["id"] for device in listed]


class ProgramTest(unittest.TestCase):
    """Each test has a folder with an awkward name, and a ledger in place of the user's own."""

    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory(prefix="gpuhal é ")
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.ledger = self.folder / "ledger"
        os.environ["GPUHAL_LEDGER_DIR"] = str(self.ledger)
        os.environ.pop("GPUHAL_RESERVATIONS", None)

    def output_of(self, program: str, *arguments: Argument) -> bytes:
        result = run(program, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr.decode(errors="replace"))
        return result.stdout

    def report(self, subcommand: str, *arguments: Argument, program: str = "gpuhal") -> Any:
        return json.loads(self.output_of(program, subcommand, "--json", *arguments))
