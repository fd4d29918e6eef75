"""Logits that are not finite end the run, on every device."""

import math
import struct
from dataclasses import replace

import counting_model
from gguf_file import Q8_0, Tensor, matrix, vector
from harness import ExampleTest
from programs import Argument, devices, run
from random_model import Spec, metadata_of, random_tensors

MESSAGE = "are not finite"
TINY = Spec(layers=1, width=8, ffn_width=8, heads=2, head_size=4, rotated=4)


def with_nan_embedding(tensors: dict[str, Tensor], token: int) -> dict[str, Tensor]:
    rows = list(tensors["token_embd.weight"].rows)
    rows[token] = [math.nan, *rows[token][1:]]
    return tensors | {"token_embd.weight": matrix(rows)}


class Finite(ExampleTest):
    def assert_stops(self, *arguments: Argument, printed: bytes = b"", words: str = "") -> None:
        for device in devices():
            with self.subTest(device=device, arguments=arguments):
                result = run("gpuhal-llama", "-m", self.model, "--device", device, *arguments)
                self.assertEqual((result.returncode, result.stdout), (1, printed))
                self.assertIn(f"{words} {MESSAGE}", result.stderr.decode())

    def test_a_nan_scale_in_any_matrix(self) -> None:
        spec = Spec(kind=Q8_0, layers=1, width=256, ffn_width=256, heads=16)  # for tuned kernels
        tensors = random_tensors(spec)
        for name, tensor in tensors.items():
            if tensor.kind == Q8_0:
                broken = replace(tensor, data=struct.pack("<e", math.nan) + tensor.data[2:])
                self.write(metadata_of(spec), tensors | {name: broken})
                with self.subTest(name=name):
                    self.assert_stops("--tokens", "0,1,2")

    def test_every_way_of_running_a_prompt(self) -> None:
        self.write(metadata_of(TINY), with_nan_embedding(random_tensors(TINY), 1))
        logits = self.folder / "logits"
        ways: list[list[Argument]] = [["-n", 0], ["--json"], ["--stepwise"], ["--batch", 1]]
        ways += [["--precise"], ["--logits", logits], ["--final-logits", logits]]
        for way in ways:
            self.assert_stops("--tokens", "1,2,3", *way, words="after 3 tokens")
        self.assertFalse(logits.exists())

    def test_one_logit_among_thousands(self) -> None:
        spec = replace(TINY, vocabulary=4099)
        tensors = random_tensors(spec)
        for at, value in ((0, math.nan), (2047, math.inf), (2048, -math.inf), (4098, math.nan)):
            bias = [value if token == at else 0.0 for token in range(spec.vocabulary)]
            self.write(metadata_of(spec), tensors | {"output.bias": vector(bias)})
            self.assert_stops("--tokens", 1)

    def test_huge_logits_are_finite(self) -> None:
        bias = [3e38 if token == 7 else 2e38 for token in range(TINY.vocabulary)]
        self.write(metadata_of(TINY), random_tensors(TINY) | {"output.bias": vector(bias)})
        for device in devices():
            self.assertEqual(self.llama_text("--tokens", 1, "-n", 2, device=device), b"7,7\n")

    def test_a_step_of_decoding(self) -> None:
        self.write(metadata_of(counting_model.SPEC), with_nan_embedding(counting_model.TENSORS, 9))
        self.assert_stops("--tokens", 1, printed=b"2,3,4,5,6,7,8,9\n", words="after 9 tokens")

    def test_one_logit_that_overflows_at_one_step(self) -> None:
        tensors = dict(counting_model.TENSORS)
        # The last column is zero but for token 4, and only token 300's logit reads it.
        table = [[*row[:-1], i == 4] for i, row in enumerate(tensors["token_embd.weight"].rows)]
        output = [[*row[:-1], 0.0] for row in tensors["output.weight"].rows]
        output[300][-1] = -3e38
        tensors |= {"token_embd.weight": matrix(table), "output.weight": matrix(output)}
        self.write(metadata_of(counting_model.SPEC), tensors)
        self.assert_stops("--tokens", 1, "--precise", printed=b"2,3,4\n")

    def test_a_split_model(self) -> None:
        spec = replace(TINY, layers=2)
        self.write(metadata_of(spec), with_nan_embedding(random_tensors(spec), 1))
        result = run("gpuhal-llama", "-m", self.model, "--split", "cpu=1,cpu", "--tokens", "1,2")
        self.assertIn(MESSAGE, result.stderr.decode())
        self.assertEqual(result.returncode, 1)

    def test_steps_queued_past_the_end_do_not_count(self) -> None:
        metadata = metadata_of(counting_model.SPEC) | {"tokenizer.ggml.eos_token_id": 3}
        self.write(metadata, with_nan_embedding(counting_model.TENSORS, 3))
        for device in devices():
            self.assertEqual(self.llama("--tokens", 1, device=device)["tokens"], [2, 3])
