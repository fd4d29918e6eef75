"""The base of the examples' tests: a model in a folder, and gpuhal-llama run on it."""

import json
import struct
from pathlib import Path
from typing import Any

import gguf_file
from programs import Argument, ProgramTest, run


def read_floats(path: Path) -> list[float]:
    return [value for (value,) in struct.iter_unpack("<f", path.read_bytes())]


class ExampleTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.model = self.folder / "model.gguf"

    def write(self, metadata: gguf_file.Metadata, tensors: dict[str, gguf_file.Tensor]) -> None:
        gguf_file.write(self.model, metadata, tensors)

    def llama_text(self, *arguments: Argument, device: str = "cpu") -> bytes:
        return self.output_of("gpuhal-llama", "-m", self.model, "--device", device, *arguments)

    def llama(self, *arguments: Argument, device: str = "cpu") -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self.llama_text("--json", *arguments, device=device))
        return report

    def assert_refused(self, words: str, *arguments: Argument, status: int = 1) -> None:
        device = () if "--device" in arguments else ("--device", "cpu")
        result = run("gpuhal-llama", "-m", self.model, *device, *arguments)
        self.assertIn(words, result.stderr.decode())
        self.assertNotIn(b"\x1b", result.stderr)
        self.assertEqual(result.returncode, status)
