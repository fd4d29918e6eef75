"""The tokens at which a reply stops."""

from counting_model import SPEC, TENSORS, TextTest
from gguf_file import CONTROL, NORMAL, USER_DEFINED
from random_model import metadata_of

KNOWN_BY_TEXT = """
    </s> <eos> [EOS] <|endoftext|> <|end_of_text|> <\uff5cend▁of▁sentence\uff5c> <|end|> <|im_end|>
    <|eot_id|> <|eom_id|> <end_of_turn> <turn|> <end_of_utterance> <EOT> _<EOT> [EOT] [e~[
    <|return|> <|call|> <|calls|> <|flush|> <|tool_response>
    <|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]
    <|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame> <|file_sep|>
"""


class Endings(TextTest):
    def write_reply(self, *texts: str, kind: int = CONTROL, **keys: object) -> None:
        """Token 0 is followed by "hi", and then by these."""
        self.write_bpe(["a b"], (("hi", NORMAL), *((text, kind) for text in texts)), **keys)

    def assert_ends_at(self, last: int) -> None:
        report = self.llama("--tokens", 0, "-n", 9)
        self.assertEqual((report["tokens"], report["stopped_by"]), ([*range(1, last + 1)], "end"))

    def test_tokens_known_by_their_text(self) -> None:
        for text in KNOWN_BY_TEXT.split():
            with self.subTest(text=text):
                self.write_reply(text)
                self.assert_ends_at(2)

    def test_tokens_that_the_file_declares(self) -> None:
        for role in ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"):
            with self.subTest(role=role):
                self.write_reply("<a>", "<b>", **{f"{role}_token_id": 3})
                self.assert_ends_at(3)
        self.write_reply("<a>", "<b>", eos_token_id=8, eos_token_ids=[8, -1, 3, 9999])
        self.assert_ends_at(3)

    def test_other_control_tokens_end_nothing(self) -> None:
        self.write_reply("<|user|>", "<|end|>x", "<pad>", "<|fim_prefix|>", padding_token_id=4)
        self.assertEqual(self.llama("--tokens", 0, "-n", 9)["stopped_by"], "count")

    def test_texts_that_mean_something_else_in_some_vocabularies(self) -> None:
        self.write_reply("<|end|>", "<|return|>", "<|call|>")
        self.assert_ends_at(3)
        self.write_reply("<|end|>", "<|flush|>", "<|calls|>")
        self.assert_ends_at(3)
        self.write_reply("<|end|>", "<|return|>", "<|call|>", eot_token_id=2)
        self.assert_ends_at(2)
        self.write_reply("</s>", "<|tool_response>")
        self.assert_ends_at(3)
        self.write_reply("<PAD>", "<a>", fim_pad_token_id=3)
        self.assert_ends_at(3)

    def test_sentencepiece_ends_at_token_2_unless_told_otherwise(self) -> None:
        tokens = [(text, NORMAL) for text in "abcd"]
        self.write_vocabulary(tokens, model="llama")
        self.assert_ends_at(2)
        self.write_vocabulary(tokens, model="llama", eos_token_id=3)
        self.assert_ends_at(3)

    def test_endings_need_no_tokenizer(self) -> None:
        self.write_reply("<|im_end|>", pre="novel")
        self.assert_ends_at(2)
        self.write(metadata_of(SPEC) | {"tokenizer.ggml.eos_token_id": 3}, TENSORS)
        self.assert_ends_at(3)

    def test_an_ending_is_no_part_of_the_text(self) -> None:
        for kind in (NORMAL, USER_DEFINED):
            self.write_reply("<|end|>", kind=kind)
            self.assertEqual(self.llama_text("--tokens", 0), b"hi\n")
            self.assertEqual(self.llama("--tokens", 0)["text"], "hi")

    def test_an_ending_that_is_typed_as_a_word_is_one_token_in_a_prompt(self) -> None:
        self.write_reply("<|im_end|>", "</s>", kind=NORMAL)
        self.assertEqual(self.pieces("<|im_end|></s>"), ["<|im_end|>", *"</s>"])
        self.write_reply("</s>", kind=NORMAL, eos_token_id=2)
        self.assertEqual(self.pieces("</s>"), ["</s>"])
