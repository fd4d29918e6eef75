"""example-llamacpp, over the real libllama."""

import re
from string import ascii_lowercase

from gguf_file import CONTROL, NORMAL, Metadata
from harness import ExampleTest
from programs import Argument, run
from random_model import Spec, metadata_of, random_tensors

SPEC = Spec(vocabulary=28)
TOKENIZER: Metadata = {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "gpt-2",
    "tokenizer.ggml.tokens": ["<s>", *ascii_lowercase, "ab"],
    "tokenizer.ggml.token_type": [CONTROL] + [NORMAL] * 27,
    "tokenizer.ggml.merges": ["a b"],
    "tokenizer.ggml.bos_token_id": 0,
    "tokenizer.ggml.eos_token_id": 0,
    "tokenizer.ggml.add_bos_token": False,
}


class Provider(ExampleTest):
    def setUp(self) -> None:
        super().setUp()
        self.write(metadata_of(SPEC) | TOKENIZER, random_tensors(SPEC))
        self.words: list[Argument] = ["-m", self.model, "-p", "cabbage", "-n", 8, "-t", 1]

    def test_it_reserves_generates_and_releases(self) -> None:
        result = run("example-llamacpp", *self.words, "--context", 256)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, rb"^[a-z]{8,}\n$")
        self.assertEqual(result.stdout, self.llama_text(*self.words[2:], "--precise"))
        self.assertRegex(result.stderr, rb"n_gpu_layers: \d of 2")
        reserved = dict(re.findall(rb"(\w+): (\d+) bytes", result.stderr))
        self.assertEqual(reserved[b"unloaded"], b"0")
        if b"n_gpu_layers: 0" in result.stderr:
            self.assertGreater(int(reserved[b"loaded"]), self.model.stat().st_size)

    def test_a_failed_reservation_is_the_load_error(self) -> None:
        result = run("example-llamacpp", *self.words, "--headroom", "1000T")
        self.assertRegex(result.stderr, rb"no room for \d+ bytes .* cpu:0 has 0 ")
        self.assertEqual((result.returncode, result.stdout), (1, b""))

    def test_a_model_that_libllama_refuses(self) -> None:
        tensors = random_tensors(SPEC)
        del tensors["blk.1.ffn_up.weight"]
        self.write(metadata_of(SPEC) | TOKENIZER, tensors)
        result = run("example-llamacpp", *self.words)
        self.assertIn(b"llama.cpp cannot load", result.stderr)
        self.assertEqual(result.returncode, 1)
