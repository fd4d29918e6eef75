"""The base of the tests that use the library as other projects do."""

import math
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import gguf_file

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["GPUHAL_BUILD"])
CMAKE, CC = os.environ["CMAKE"], os.environ["CC"]
TENSOR = "blk.0.weight"
PICKS = ["3", "1", "3", "2", "1", "0"]  # what custom_kernel prints


def attempt(*command: object, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def run(*command: object, **environment: str) -> str:
    result = attempt(*command, **environment)
    if result.returncode:
        raise AssertionError(f"{command} failed:\n{result.stdout}")
    return result.stdout


class Outside(unittest.TestCase):
    """A folder with a model and the consumer's sources, among them two of the examples."""

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        cls.source = shutil.copytree(Path(__file__).with_name("consumer"), cls.folder / "source")
        for name in ("matvec.c", "custom_kernel.c", "penalise.h", "check.h"):
            shutil.copy(ROOT / "examples" / name, cls.source)
        rows = [[row + math.sin(column) for column in range(64)] for row in range(1, 6)]
        cls.matrix = gguf_file.matrix(rows, gguf_file.Q8_0)
        cls.model = gguf_file.write(cls.folder / "model.gguf", {}, {TENSOR: cls.matrix})

    def skip(self, reason: str) -> None:
        print(f"\nskipped: {reason}")
        self.skipTest(reason)

    def need(self, *programs: str) -> None:
        for program in programs:
            if not shutil.which(program):
                self.skip(f"an install test needs {program}")

    def check_sums(self, program: Path, search_path: str = "") -> None:
        printed = run(program, self.model, TENSOR, "cpu", LD_LIBRARY_PATH=search_path)
        self.assert_sums(printed.split())

    def assert_sums(self, printed: list[str]) -> None:
        for found, row in zip(printed, self.matrix.rows, strict=True):
            self.assertAlmostEqual(float(found) / sum(row), 1, delta=1e-2)

    def check_cmake_consumer(self, *options: str) -> Path:
        build = self.folder / "build"
        run(CMAKE, "-S", self.source, "-B", build, *options)
        run(CMAKE, "--build", build, "--parallel", os.cpu_count())
        for name in ("matvec_shared", "matvec_static", "row_sums"):
            self.check_sums(build / name)
        self.assertEqual(run(build / "custom_kernel", "cpu").split(), PICKS)
        self.assertIn("[libgpuhal.so.0]", run("readelf", "-d", build / "matvec_shared"))
        self.assertNotIn("[libgpuhal", run("readelf", "-d", build / "matvec_static"))
        return build
