"""A model whose layers are shared out gives the logits that it gives on one device."""

import json

from harness import ExampleTest, read_floats
from programs import Argument, devices, run
from random_model import PROMPT, Spec, metadata_of, random_tensors
from reference import PRECISE_BOUND, Reference, relative_error

SPEC = Spec(layers=4)
TIED = Spec(layers=4, tied=True, rope_factors=True)


class Split(ExampleTest):
    def generate(self, *where: Argument) -> tuple[dict, list[float], list[float]]:
        """The report, and the logits after the prompt and after some steps."""
        first, last = self.folder / "first", self.folder / "last"
        words = ["-m", self.model, "--tokens", ",".join(map(str, PROMPT)), "-n", 6, "--batch", 8]
        words += ["--precise", "--json", "--logits", first, "--final-logits", last]
        report = json.loads(self.output_of("gpuhal-llama", *words, *where))
        return report, read_floats(first), read_floats(last)

    def check(self, spec: Spec, *cases: tuple[list[Argument], list[tuple[str, int]]]) -> None:
        tensors = random_tensors(spec)
        self.write(metadata_of(spec), tensors)
        whole, *alone = self.generate("--device", "cpu")
        reference = Reference(spec, tensors)
        exact = [reference.feed(token) for token in PROMPT + whole["tokens"][:-1]]
        for where, parts in cases:
            with self.subTest(where=where):
                report, *found = self.generate(*where)
                placed = [(part["id"], part["layers"]) for part in report["plan"]["devices"]]
                self.assertEqual(placed, parts)
                self.assertEqual(report["tokens"], whole["tokens"])
                for logits, *expected in zip(
                    found, alone, (exact[len(PROMPT) - 1], exact[-1]), strict=True
                ):
                    self.assertLess(max(relative_error(logits, e) for e in expected), PRECISE_BOUND)
                if all(name == "cpu:0" for name, _ in parts):
                    self.assertEqual(found, alone)

    def check_beside_the_cpu(self, gpu: str) -> None:
        self.check(
            TIED,
            (["--split", f"{gpu}=2,cpu"], [(gpu, 2), ("cpu:0", 2)]),
            (["--split", f"cpu,{gpu}=2"], [("cpu:0", 2), (gpu, 2)]),
        )
        self.write(metadata_of(SPEC), random_tensors(SPEC))
        sizes: list[Argument] = ["--device", gpu, "--context", 25, "--batch", 8]
        whole = json.loads(self.output_of("gpuhal", "plan", self.model, "--json", *sizes))["bytes"]
        # The embeddings are the first to stay behind.
        self.check(SPEC, (["--device", gpu, "--memory", whole - 1], [("cpu:0", 0), (gpu, 4)]))

    def test_stages_on_one_device_change_no_bit(self) -> None:
        for spec in (SPEC, TIED):
            parts = [("cpu:0", 1), ("cpu:0", 2), ("cpu:0", 1)]
            self.check(spec, (["--split", "cpu=1,cpu,cpu=1"], parts))

    def test_half_on_each_gpu_and_half_on_the_cpu(self) -> None:
        gpus = [device for device in devices() if not device.startswith("cpu")]
        if not gpus:
            self.skipTest("there is no GPU; vulkan_split runs this on lavapipe")
        for gpu in gpus:
            self.check_beside_the_cpu(gpu)

    def test_splits_that_cannot_be(self) -> None:
        self.write(metadata_of(SPEC), random_tensors(SPEC))
        for status, words, where in (
            (1, "gives out 3 layers, but the model has 4", ["--split", "cpu=1,cpu=2"]),
            (1, "only one target", ["--split", "cpu,cpu"]),
            (1, "nowhere", ["--split", "cpu=1,nowhere:0"]),
            (2, "1 or more", ["--split", "cpu=0,cpu"]),
            (2, "not both", ["--split", "cpu", "--device", "cpu"]),
        ):
            result = run("gpuhal-llama", "-m", self.model, "--tokens", 1, *where)
            self.assertIn(words, result.stderr.decode())
            self.assertEqual(result.returncode, status)

    def test_a_model_runs_without_a_usable_ledger(self) -> None:
        self.write(metadata_of(SPEC), random_tensors(SPEC))
        expected = self.llama_text("--tokens", 1, "-n", 2)
        self.ledger.rmdir()
        self.ledger.write_text("not a folder")
        self.assertEqual(self.llama_text("--tokens", 1, "-n", 2), expected)

    def test_a_model_that_does_not_fit_is_refused_unless_forced(self) -> None:
        self.write(metadata_of(SPEC), random_tensors(SPEC))
        crowded: list[Argument] = ["--tokens", 1, "-n", 1, "--headroom", "1000T"]
        self.assert_refused("does not fit with a context of 2 tokens: no room for", *crowded)
        self.assertFalse(self.llama(*crowded, "--no-reserve")["plan"]["fits"])
