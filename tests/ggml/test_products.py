"""gpuhal-bench's products, beside the host's ggml."""

import json
import os
import unittest
from pathlib import Path

from programs import run


class Products(unittest.TestCase):
    def test_a_type_that_ggml_lacks_gets_no_time(self) -> None:
        library = Path(os.environ["GPUHAL_LLAMA_BIN"]).parent / "lib/libggml.so"
        options = "--device cpu --type all --rows 64 --columns 256 --tokens 2 --rotate 1K --json"
        done = run("gpuhal-bench", "matmul", *options.split(), "--ggml", library)
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = json.loads(done.stdout)["results"]
        times = {row["type"]: row["peer_microseconds"] for row in rows}
        self.assertGreater(min(times["F16"], times["Q4_K"], times["IQ2_XXS"]), 0)
        self.assertEqual((times["I2_S"], times["F8_E4M3"]), (None, None))
