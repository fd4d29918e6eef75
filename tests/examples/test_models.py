"""gpuhal-llama's logits and tokens against the float64 reference, on every device."""

from dataclasses import replace

from gguf_file import F16, Q8_0
from harness import ExampleTest, read_floats
from programs import Argument, devices
from random_model import PROMPT, Spec, metadata_of, random_tensors
from reference import PRECISE_BOUND, Reference, relative_error

QUANTISED_BOUND = 5e-2  # llama.cpp's 8-bit activations are up to 3.4e-2 off on models like these
QWEN2 = Spec("qwen2", biased=("attn_q", "attn_k", "attn_v"), tied=True)
QWEN3 = Spec("qwen3", head_size=32, rotated=32)


class Models(ExampleTest):
    def prepare(self, spec: Spec) -> None:
        self.spec, self.tensors = spec, random_tensors(spec)
        self.write(metadata_of(spec), self.tensors)

    def check_run(self, device: str, bound: float, *flags: Argument) -> None:
        first, last = self.folder / "first", self.folder / "last"
        outputs: list[Argument] = ["--logits", first, "--final-logits", last]
        prompt = ",".join(map(str, PROMPT))
        reply = self.llama("--tokens", prompt, "-n", 7, *outputs, *flags, device=device)["tokens"]
        self.assertEqual(len(reply), 7)

        reference = Reference(self.spec, self.tensors)
        expected = [reference.feed(token) for token in PROMPT + reply[:-1]][len(PROMPT) - 1 :]
        self.assertLess(relative_error(read_floats(first), expected[0]), bound)
        self.assertLess(relative_error(read_floats(last), expected[-1]), bound)
        for token, logits in zip(reply, expected, strict=True):
            # Rounding may swap logits that are as close as this.
            self.assertGreater(logits[token], max(logits) - bound * (max(logits) - min(logits)))

    def check(self, spec: Spec, *flags: Argument) -> None:
        self.prepare(spec)
        bound = PRECISE_BOUND if "--precise" in flags else QUANTISED_BOUND
        for device in devices():
            with self.subTest(device=device):
                self.check_run(device, bound, *flags)

    def test_llama(self) -> None:
        self.check(Spec(), "--precise")

    def test_llama_tied_with_rope_factors(self) -> None:
        self.check(Spec(tied=True, rope_factors=True, kv_heads=4), "--precise")

    def test_llama_with_scaled_partial_rope(self) -> None:
        self.check(Spec(rope_scaling=4.0, rotated=8, kv_heads=1), "--precise")

    def test_llama_in_f16_with_biases(self) -> None:
        biased = ("attn_q", "attn_v", "attn_output", "ffn_up", "ffn_down", "output")
        self.check(Spec(kind=F16, vector_kind=F16, biased=biased), "--precise")

    def test_qwen2(self) -> None:
        self.check(QWEN2, "--precise")

    def test_qwen3(self) -> None:
        self.check(QWEN3, "--precise")

    def test_quantised(self) -> None:
        self.check(replace(QWEN3, kind=Q8_0))

    def test_quantised_and_wide_enough_for_tuned_kernels(self) -> None:
        self.check(replace(QWEN2, kind=Q8_0, layers=1, width=256, ffn_width=256, heads=16))

    def test_prompt_in_several_batches(self) -> None:
        self.check(QWEN3, "--precise", "--batch", 8, "--context", 77)

    def test_prompt_through_the_decoding_list(self) -> None:
        self.check(QWEN2, "--precise", "--stepwise")

    def test_repeats_and_profiles_change_no_result(self) -> None:
        self.check(Spec(), "--precise", "--repeat", 2, "--profile")

    def test_long_prompt_agrees_in_batches_and_in_steps(self) -> None:
        self.prepare(Spec())
        batched, stepped = self.folder / "batched", self.folder / "stepped"
        common: list[Argument] = ["--random-tokens", 531, "-n", 0, "--precise", "--logits"]
        for device in devices():
            self.llama(*common, batched, device=device)
            self.llama(*common, stepped, "--stepwise", device=device)
            error = relative_error(read_floats(batched), read_floats(stepped))
            self.assertLess(error, PRECISE_BOUND, device)
