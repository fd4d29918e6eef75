"""scripts/make_lists.py, on a copy of the folders that it reads and writes."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Lists(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        for name in ("include", "kernels", "scripts", "src/ops"):
            shutil.copytree(ROOT / name, self.root / name)
        self.assertEqual(self.make()[0], 0)
        self.assertEqual(self.make("--check"), (0, ""))

    def make(self, *options: str) -> tuple[int, str]:
        words = [sys.executable, "-B", str(self.root / "scripts/make_lists.py"), *options]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout

    def assert_stale(self, name: str) -> None:
        complaint = f"{name} is out of date: run scripts/make_lists.py\n"
        self.assertEqual(self.make("--check"), (1, complaint))
        # So the check wrote nothing.
        self.assertEqual(self.make(), (0, f"wrote {name}\n"))
        self.assertEqual(self.make("--check"), (0, ""))

    def test_a_new_op_makes_its_list_stale(self) -> None:
        with (self.root / "include/gpuhal/ops.h").open("a") as header:
            header.write("enum {\n    GPUHAL_OP_NOVEL = 999,\n};\n")
        self.assert_stale("src/ops/list.h")
        self.assertIn("X(NOVEL, novel)", (self.root / "src/ops/list.h").read_text())

    def test_an_edited_list_is_stale(self) -> None:
        with (self.root / "kernels/formats/all.h").open("a") as header:
            header.write('#include "novel.h"\n')
        self.assert_stale("kernels/formats/all.h")

    def test_a_missing_list_is_stale(self) -> None:
        (self.root / "kernels/ops/signatures.h").unlink()
        self.assert_stale("kernels/ops/signatures.h")
