"""The gpuhal command, run as a user runs it. plan and reserve have files of their own."""

import json
import os
import pty
import statistics
import struct
import subprocess

from tool import ToolTest

import gguf_file
from programs import command, run

MATRIX = "blk.0.attn_k.weight"


class Commands(ToolTest):
    def dump(self, name: str, *options: str) -> bytes:
        return self.output_of("gpuhal", "dump", self.model, name, "-o", "-", *options)

    def test_devices_lists_the_cpu(self) -> None:
        for options in ([], ["--all"]):
            devices = {item["id"]: item for item in self.report("devices", *options)["devices"]}
            cpu = devices["cpu:0"]
            self.assertEqual(cpu["backend"], "cpu")
            self.assertTrue(cpu["name"])
            self.assertTrue(0 < cpu["memory_available"] <= cpu["memory_total"])
        self.assertIn(b"cpu:0", self.output_of("gpuhal", "devices"))
        for absent in self.report("devices", "--all")["absent_backends"]:
            self.assertTrue(absent["reason"])

    def test_devices_says_which_backends_never_ran_on_their_hardware(self) -> None:
        unproven = self.report("devices", "--all")["unproven_backends"]
        self.assertIn("rocm", unproven)
        self.assertNotIn("cpu", unproven)
        table = self.output_of("gpuhal", "devices", "--all")
        self.assertRegex(table, rb"rocm +unproven +this backend has not run on its own hardware")

    def test_selftest_reports_each_check(self) -> None:
        found = self.report("selftest", "--device", "cpu")
        self.assertEqual((found["device"], found["failed"], found["skipped"]), ("cpu:0", 0, 0))
        self.assertEqual(found["passed"], len(found["checks"]))
        checks = {check["name"]: check for check in found["checks"]}
        self.assertTrue(0 < checks["Q4_K"]["error"] <= 1e-2)
        text = self.text("selftest", "--device", "cpu")
        self.assertRegex(text, r"\nattention +passed")
        self.assertIn(f"{found['passed']} passed, 0 failed", text)
        self.assert_refused(1, "cpu:7", "selftest", "--device", "cpu:7", "--json")

    def test_load_reports_the_bytes_on_the_best_device(self) -> None:
        found = self.report("load", self.model, "--verify")
        self.assertEqual(found["device"], self.report("devices")["devices"][0]["id"])
        self.assertEqual(found["bytes"], sum(item["bytes"] for item in self.tensors().values()))
        self.assertGreater(found["seconds"], 0)
        self.assertTrue(found["verified"])
        done = run("gpuhal", "load", self.model, "--device", "cpu")
        self.assertIn(b"GB/s", done.stdout)
        self.assertEqual((done.returncode, done.stderr), (0, b""))

    def test_load_passes_its_options_on(self) -> None:
        options = "--as f16 --expand host --threads 3 --chunk=64K --device cpu --verify"
        found = self.report("load", self.model, *options.split())
        shapes = [[*item["shape"], 1] for item in self.tensors().values()]
        self.assertEqual(found["bytes"], sum(2 * shape[0] * shape[1] for shape in shapes))
        self.assertEqual(found["expanded_on"], "host")
        self.assertEqual((found["threads"], found["chunk_size"]), (3, 65536))

    def test_load_draws_a_bar_on_a_terminal(self) -> None:
        try:
            reader, terminal = pty.openpty()
        except OSError as error:
            self.skipTest(f"no terminal can be made: {error}")
        words = command("gpuhal", "load", self.model, "--json")
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=terminal, check=True)
        os.write(terminal, b"END")
        drawn = b""
        while not drawn.endswith(b"END"):
            drawn += os.read(reader, 4096)
        os.close(terminal)
        os.close(reader)
        self.assertRegex(drawn, rb"\[#+\] 100%.* GB/s")
        self.assertIn("seconds", json.loads(done.stdout))

    def test_dump_gives_the_bytes_in_the_file(self) -> None:
        size = self.tensors()["output.weight"]["bytes"]
        padding = -size % 32
        stored = self.model.read_bytes()[-size - padding :][:size]
        self.assertEqual(self.dump("output.weight"), stored)
        path = self.folder / "output.bin"
        found = self.report("dump", self.model, "output.weight", "-o", path)
        self.assertEqual((found["type"], found["bytes"]), ("Q6_K", size))
        self.assertEqual(path.read_bytes(), stored)

    def test_dump_expands(self) -> None:
        floats = self.dump(MATRIX, "--as", "f32")
        values = struct.unpack(f"<{256 * 128}f", floats)
        halves = struct.pack(f"<{len(values)}e", *values)
        self.assertEqual(self.dump(MATRIX, "--as", "F32"), floats)  # as inspect spells it
        for place in ("host", "device"):
            self.assertEqual(self.dump(MATRIX, "--as", "f16", "--expand", place), halves)

    def test_only_an_expanded_dump_includes_the_scale(self) -> None:
        weight = gguf_file.vector([1.0, 2.0])
        tensors = {"a.weight": weight, "a.scale": gguf_file.vector([3.0])}
        gguf_file.write(self.model, {}, tensors | {"b.weight": weight, "b.scale": weight})
        self.assertEqual(self.dump("a.weight", "--as", "f32"), struct.pack("<2f", 3, 6))
        for name in ("a.weight", "b.weight"):
            self.assertEqual(self.dump(name), weight.data)
        self.assert_refused(1, "'b.scale'", "dump", self.model, "b.weight", "--as=f32", "-o", "-")
        self.assertTrue(self.report("load", self.model, "--as", "f16", "--verify")["verified"])

    def test_synthetic_weights_look_trained(self) -> None:
        cases = (
            (MATRIX, 0, 0.02),
            ("blk.3.attn_v.weight", 0, 0.02),
            ("output_norm.weight", 1, 0.05),
        )
        for name, mean, deviation in cases:
            values = memoryview(self.dump(name, "--as", "f32")).cast("f").tolist()
            self.assertAlmostEqual(statistics.fmean(values), mean, delta=deviation / 5)
            self.assertAlmostEqual(statistics.pstdev(values), deviation, delta=deviation / 5)

    def test_a_seed_fixes_the_model(self) -> None:
        other = self.folder / "other.gguf"
        self.assertEqual(self.report("synth", "tiny", other)["bytes"], other.stat().st_size)
        self.assertEqual(other.read_bytes(), self.model.read_bytes())
        self.output_of("gpuhal", "synth", "tiny", other, "--seed", 1)
        self.assertNotEqual(other.read_bytes(), self.model.read_bytes())

    def test_failures_exit_with_1_and_name_the_cause(self) -> None:
        cut = self.folder / "cut.gguf"
        cut.write_bytes(self.model.read_bytes()[:100_000])
        out = self.folder / "never.bin"
        self.assert_refused(1, "absent.gguf", "load", self.folder / "absent.gguf", "--json")
        self.assert_refused(1, "truncated", "load", cut)
        self.assert_refused(1, "nothing", "load", self.model, "--device", "nothing")
        self.assert_refused(1, "cpu:7", "load", self.model, "--device", "cpu:7")
        self.assert_refused(1, r"'\x1b[2J'", "dump", self.model, "\x1b[2J", "-o", out)
        self.assert_refused(1, "cannot write", "dump", self.model, MATRIX, "-o", self.folder)
        self.assert_refused(1, "model itself", "dump", self.model, MATRIX, "-o", self.model)
        self.assert_refused(1, "cannot write", "synth", "tiny", self.folder / "no" / "x.gguf")
        self.assertFalse(out.exists())

    def test_lost_output_is_a_failure(self) -> None:
        with self.model.open("rb") as unwritable:
            done = subprocess.run(
                command("gpuhal", "devices"), stdout=unwritable, stderr=subprocess.PIPE, check=False
            )
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"standard output", done.stderr)

    def test_wrong_usage_exits_with_2(self) -> None:
        self.assert_refused(2, "usage")
        self.assert_refused(2, "'lod'", "lod")
        self.assert_refused(2, "FILE is missing", "load")
        self.assert_refused(2, "'extra'", "load", self.model, "extra")
        self.assert_refused(2, "'--fast'", "load", self.model, "--fast")
        self.assert_refused(2, "needs a value", "load", self.model, "--threads")
        self.assert_refused(2, "no value", "load", self.model, "--verify=yes")
        self.assert_refused(2, "'-1'", "load", self.model, "--threads", -1)
        self.assert_refused(2, "at most 256", "load", self.model, "--threads", 999)
        self.assert_refused(2, "'f64'", "load", self.model, "--as", "f64")
        self.assert_refused(2, "'1Q'", "load", self.model, "--chunk", "1Q")
        self.assert_refused(2, "-o is missing", "dump", self.model, MATRIX)
        self.assert_refused(2, "'70b'", "synth", "70b", self.folder / "big.gguf")

    def test_help_and_version(self) -> None:
        self.assertIn(b"synth", self.output_of("gpuhal", "--help"))
        self.assertIn(b"synth", self.output_of("gpuhal", "help"))
        self.assertIn(b"--verify", self.output_of("gpuhal", "load", "--help"))
        self.assertRegex(self.output_of("gpuhal", "--version"), rb"gpuhal \d+\.\d+\.\d+")
