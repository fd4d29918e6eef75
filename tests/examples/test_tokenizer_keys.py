"""No tokenizer key is guessed or ignored in silence."""

from counting_model import TENSORS, TextTest
from gguf_file import CONTROL, NORMAL
from programs import run


class TokenizerKeys(TextTest):
    def warnings(self, text: str = "a") -> list[str]:
        result = run("gpuhal-llama", "-m", self.model, "--device", "cpu", "-p", text, "-n", 0)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [line for line in result.stderr.decode().splitlines() if line.startswith("warning")]

    def assert_warned(self, words: str, text: str = "a") -> None:
        self.assertEqual([words in line for line in self.warnings(text)], [True])

    def test_a_missing_pre_tokenizer_refuses_text_but_not_ids(self) -> None:
        for pre in (None, ""):
            self.write_bpe(["1 2"], (("hi", NORMAL),), pre=pre)
            self.assert_refused("tokenizer.ggml.pre", "-p", "123456")
            self.assertEqual(self.llama_text("--tokens", 0, "-n", 1), b"hi\n")

    def test_normalisers(self) -> None:
        for key, value in (
            ("normalizer.lowercase", True),
            ("normalizer.strip_accents", True),
            ("remove_extra_whitespaces", True),
            ("precompiled_charsmap", [1, 2, 3, 4]),
        ):
            with self.subTest(key=key):
                self.write_spm(**{key: value})
                self.assert_refused(f"tokenizer.ggml.{key}", "-p", "a")
                self.assertEqual(self.llama_text("--tokens", 7, "-n", 1), b"bc\n")

    def test_a_token_to_add_that_the_file_does_not_name(self) -> None:
        for role, keys in (
            ("bos", {"add_bos_token": True, "bos_token_id": None}),
            ("bos", {"pre": "llama-bpe", "bos_token_id": 9999}),
            ("eos", {"add_eos_token": True}),
        ):
            with self.subTest(keys=keys):
                self.write_bpe(["a b"], **keys)
                self.assert_refused(f"tokenizer.ggml.{role}_token_id", "-p", "a")

    def test_missing_scores(self) -> None:
        self.write_spm(scores=None)
        self.assert_warned("tokenizer.ggml.scores")

    def test_missing_token_types(self) -> None:
        self.write_bpe(["a b"], token_type=None)
        self.assert_warned("tokenizer.ggml.token_type")

    def test_a_space_prefix_for_byte_pairs(self) -> None:
        self.write_bpe(["a b"], add_space_prefix=True)
        self.assert_warned("tokenizer.ggml.add_space_prefix")

    def test_ordinary_files_get_no_warning(self) -> None:
        neutral = {"remove_extra_whitespaces": False, "normalizer.lowercase": False}
        neutral |= {"add_sep_token": True, "add_eos_token": False}
        self.write_spm(pre="default", add_space_prefix=True, **neutral)
        self.assertEqual(self.warnings(), [])
        self.write_bpe(["a b"], add_space_prefix=False, bos_token_id=-1, **neutral)
        self.assertEqual(self.warnings(), [])

    def test_text_that_the_vocabulary_lacks(self) -> None:
        tokens = [(text, NORMAL) for text in "ab"]
        self.write_vocabulary(tokens, model="gpt2", pre="gpt-2", merges=["a b"])
        self.assertEqual(self.pieces("bab"), ["b", "a", "b"])
        self.assert_warned("no token for 2 bytes", "abxyb")

    def test_phi3_drops_the_spaces_after_its_markers(self) -> None:
        tokens = [(text, CONTROL) for text in ("<unk>", "<s>", "</s>", "<|user|>")]
        tokens += [(text, NORMAL) for text in ("▁", "a", "\n")]
        self.write_vocabulary(tokens, model="llama", scores=[0.0] * len(tokens))
        self.assertEqual(self.pieces("<|user|>\na"), ["<s>", "<|user|>", "▁", "\n", "a"])
        self.write(self.metadata | {"general.name": "Tuned Phi-3 Mini"}, TENSORS)
        self.assertEqual(self.pieces("<|user|>\n a"), ["<s>", "<|user|>", "▁", "a"])
        self.assertEqual(self.pieces("<s>\na"), ["<s>", "▁", "\n", "a"])
