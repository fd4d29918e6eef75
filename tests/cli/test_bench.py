"""gpuhal-bench, run as a user runs it."""

import json
import unittest
from pathlib import Path
from typing import Any

from tool import ToolTest

import gguf_file
from programs import BIN, Argument, run


class Bench(ToolTest):
    def bench(self, *arguments: Argument) -> Any:
        return self.report(*arguments, program="gpuhal-bench")

    @unittest.skipUnless((BIN / "gpuhal-llama").exists(), "gpuhal-llama was not built")
    def test_the_bench_runs_the_engine_beside_a_peer(self) -> None:
        peer = self.folder / "it's $(a) peer"
        peer.write_text('#!/bin/sh\necho "$@" >>"$0.log"; echo \'[{"samples_ts": [ 9, 1, 4 ]}]\'\n')
        peer.chmod(0o755)
        options = "--device cpu --decode 3 --after 5 --prefill 7 --repeats 1 --rotate 1M"
        words = ["engine", self.model, *options.split(), "--llama-bench"]
        rows = self.bench(*words, peer)["results"]
        self.assertEqual([(row["tokens"], row["depth"]) for row in rows], [(7, 0), (3, 5)])
        for row in rows:
            self.assertAlmostEqual(row["ratio"], row["tokens_per_second"] / 4)
        calls = Path(f"{peer}.log").read_text().splitlines()
        self.assertIn(f"{self.model} -p 0 -d 5 -n 3 ", calls[1])
        self.assertIn("-p 7 -d 0 -n 0 ", calls[0])
        done = run("gpuhal-bench", *words, "false")
        self.assertEqual((done.returncode, b"failed" in done.stderr), (1, True))

    def test_one_command_compares_every_row(self) -> None:
        """Each figure of the fakes says which of them printed it, and whether on the plug-in."""
        for name, key, step in (("bench", "samples_ts", 1), ("batched-bench", "speed_tg", 100)):
            fake = self.folder / f"llama-{name}"
            fake.write_text(
                f'#!/bin/sh\nfor i in $(seq 16); do\n  echo "{{\\"{key}\\": '
                f'$((i * {step} * (1 + ${{#GGML_BACKEND_PATH}})))}}"\ndone\n'
            )
            fake.chmod(0o755)
        options = "--device cpu --repeats 1 --rotate 1M --json --plugin x --llama-cpp"
        words = [self.model, "--also", f"{self.model},{self.model}", *options.split(), self.folder]
        done = run("gpuhal-bench", "compare", *words)
        reports = [json.loads(line) for line in done.stdout.splitlines()]
        rows = [row for report in reports[:4] for row in report["results"]]
        self.assertEqual({row["ratio"] for row in rows}, {2})
        together = {row["conversations"]: row["peer_tokens_per_second"] for row in rows[4:12]}
        self.assertEqual(together, {2**i: 200 * (i + 1) for i in range(8)})
        self.assertEqual([row["cache"] for row in rows[12:]], ["q8_0", *["f16"] * 4])
        self.assertEqual([report["ok"] for report in reports], [True] * 7 + [False])
        self.assertEqual((done.returncode, b"libggml.so" in done.stderr), (1, True))

    def test_the_ceiling_counts_only_the_experts_in_use(self) -> None:
        stack = gguf_file.Tensor(gguf_file.F32, [32, 32, 8], bytes(8 * 4096), [])
        keys = {"general.architecture": "moe", "moe.expert_count": 8, "moe.expert_used_count": 2}
        gguf_file.write(self.model, keys, {"blk.0.ffn_up_exps.weight": stack})
        peer = self.folder / "peer"
        peer.write_text("#!/bin/sh\necho '[{\"samples_ts\": [ 1000 ]}]'\n")
        peer.chmod(0o755)
        options = "--device cpu --prefill 0 --repeats 1 --rotate 1M --plugin none --llama-bench"
        found = self.bench("engine", self.model, *options.split(), peer)
        rate = found["results"][0]["percent_of_ceiling"] * found["read_ceiling_gb_per_second"] * 1e7
        self.assertAlmostEqual(rate / 1000, 2 * 4096)

    def test_the_bench_checks_every_matrix_of_a_model(self) -> None:
        options = "--repeats 1 --rotate 4M --device cpu"
        found = self.bench("matvec", "--model", self.model, *options.split())
        matrices = [item["bytes"] for item in self.tensors().values() if len(item["shape"]) == 2]
        matvec = found["results"][1]
        self.assertEqual((matvec["tensors"], matvec["bytes"]), (len(matrices), sum(matrices)))
        self.assertLess(matvec["error"], 1e-2)
        self.assertGreater(matvec["error"], 0, "the inputs were too easy")

    def test_the_bench_runs_on_every_device(self) -> None:
        options = "--type Q8_0 --rows 512 --columns 256 --repeats 1 --rotate 128K --device"
        usable = [
            item["id"] for item in self.report("devices", "--all")["devices"] if item["usable"]
        ]
        self.assertIn("cpu:0", usable)
        for device in usable:
            with self.subTest(device):
                words = ["matvec", *options.split(), device]
                (row,) = self.bench(*words)["results"]
                self.assertLess(row["error"], 1e-2)

    def test_the_bench_compiles_graphs(self) -> None:
        _, short, long = self.bench("graph", "--device", "cpu", "--repeats", "1")["results"]
        self.assertEqual((short["layers"], long["layers"]), (32, 320))
        self.assertEqual(long["commands"], 10 * short["commands"])
        self.assertGreater(short["total_ms"], short["plan_ms"])

    def test_the_bench_sweeps_every_combination(self) -> None:
        options = "--device cpu --no-map --runs 1 --threads 1,2 --chunk 64K,128K"
        found = self.bench("load", self.model, *options.split())
        self.assertGreater(found["copy_gigabytes_per_second"], 0)
        self.assertEqual(
            [(row["threads"], row["chunk_size"] // 1024) for row in found["results"]],
            [(1, 64), (1, 128), (2, 64), (2, 128)],
        )
        for row in found["results"]:
            self.assertLessEqual(row["seconds_to_last_byte"], row["seconds"])
