"""scripts/check_layers.py, on small trees made here."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/check_layers.py"


def check(files: dict[str, str]) -> tuple[int, list[str]]:
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        done = subprocess.run(
            [sys.executable, "-B", SCRIPT, root], capture_output=True, text=True, check=False
        )
    return done.returncode, done.stderr.splitlines()


class Layers(unittest.TestCase):
    def assert_refused(self, source: str, target: str, spelling: str | None = None) -> None:
        found = check({source: f"#include {spelling or f'<{target}>'}\n", target: ""})
        self.assertEqual(found, (1, [f"{source} may not include {target}"]))

    def test_a_tree_that_keeps_the_rules_passes(self) -> None:
        files = {
            "include/gpuhal/a.h": "",
            "src/ledger/a.h": "#include <gpuhal/a.h>\n#include <stdio.h>\ngpuhal_device_info info;",
            "src/core/a.h": '#include "ledger/a.h"\n/* ownership of a gpuhal_device */',
            "src/core/a.c": '#include "a.h"',
            "backends/common/a.h": "",
            "backends/cuda/a.h": '#include "backends/common/a.h"',
            "backends/cuda/ops/a.c": '#include "backends/cuda/a.h"\n#include "core/a.h"',
            "src/init/backends.c": '#include "backends/cuda/a.h"',
        }
        self.assertEqual(check(files), (0, []))

    def test_a_layer_may_not_include_a_higher_one(self) -> None:
        self.assert_refused("src/ledger/a.c", "src/core/a.h")
        self.assert_refused("backends/cuda/a.c", "backends/cuda/ops/a.h")

    def test_an_include_is_found_however_it_is_spelt(self) -> None:
        self.assert_refused("src/ledger/a.c", "src/core/a.h", '"core/a.h"')
        self.assert_refused("src/ledger/a.c", "src/core/a.h", '"../core/a.h"')
        self.assert_refused("src/core/a.c", "tools/common/a.h", '"common/a.h"')

    def test_some_layers_may_not_include_every_lower_one(self) -> None:
        for source, target in [
            ("backends/common/a.c", "src/core/a.h"),
            ("backends/cuda/a.c", "src/core/a.h"),
            ("src/gguf/a.c", "src/core/a.h"),
            ("src/loader/a.c", "src/graph/a.h"),
            ("src/allocator/a.c", "backends/common/a.h"),
            ("tools/a.c", "src/platform/a.h"),
            ("bench/a.c", "src/platform/a.h"),
            ("examples/a.c", "kernels/ops/a.h"),
            ("integrations/a.c", "tools/a.h"),
        ]:
            with self.subTest(source):
                self.assert_refused(source, target)

    def test_a_backend_may_not_include_another(self) -> None:
        self.assert_refused("backends/hip/a.c", "backends/cuda/a.h")
        self.assert_refused("backends/hip/ops/a.c", "backends/cuda/a.h")

    def test_a_folder_that_is_no_layer_is_refused(self) -> None:
        self.assert_refused("src/new/a.c", "src/platform/a.h")
        self.assert_refused("src/core/a.c", "tests/a.h")

    def test_only_the_table_names_a_backend(self) -> None:
        for name, text, word in [
            ("src/core/a.c", "/* as on Vulkan */", "Vulkan"),
            ("src/init/a.c", "int ghal_hip_start;", "hip"),
            ("src/ops/cuda.c", "", "cuda"),
        ]:
            fault = f"{name} names a backend ({word}); only src/init/backends.c may"
            self.assertEqual(check({name: text}), (1, [fault]))

    def test_the_ledger_uses_no_context_or_device(self) -> None:
        for handle in ("gpuhal_context", "gpuhal_device"):
            found = check({"src/ledger/a.h": f"{handle} *owner;"})
            self.assertEqual(found, (1, [f"src/ledger/a.h may not use {handle}"]))
