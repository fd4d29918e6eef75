"""The tokenizers and the streamed text, through a model that follows token i with i + 1."""

from itertools import pairwise

from counting_model import TextTest, spell
from gguf_file import CONTROL, NORMAL, USER_DEFINED


class BytePairs(TextTest):
    def test_merges_go_by_rank_then_from_the_left(self) -> None:
        self.write_bpe(["b c", "a b", "a a", "aa aa", "Ġ a", "Ġa bc"])
        self.assertEqual(self.pieces("abc abc ab"), ["a", "bc", "Ġabc", "Ġ", "ab"])
        self.assertEqual(self.pieces("aaaaaaa"), ["aaaa", "aa", "a"])

    def test_pre_tokenizers(self) -> None:
        text = "I'M it's  12345 é!?\n\n\tx"
        words = {
            "gpt-2": "I|'|M| it|'s| | 12345| é|!?|\n\n|\t|x",
            "smollm": "I|'|M| it|'s|  |1|2|3|4|5| é|!?|\n\n|\t|x",
            "llama-bpe": "I|'M| it|'s| | |123|45| é|!?\n\n|\tx",
            "qwen2": "I|'M| it|'s| | |1|2|3|4|5| é|!?\n\n|\tx",
        }
        for name, joined in words.items():
            expected = [spell(word.encode()) for word in joined.split("|")]
            # Merges build each word, and would join neighbours that the pattern failed to part.
            merges = [f"{word[:i]} {word[i]}" for word in expected for i in range(1, len(word))]
            merges += [f"{left} {right}" for left, right in pairwise(expected)]
            self.write_bpe(list(dict.fromkeys(merges)), pre=name, add_bos_token=False)
            self.assertEqual(self.pieces(text), expected, name)

    def test_llama3_takes_whole_words_and_starts_with_bos(self) -> None:
        for name, expected in (("llama-bpe", ["<s>", "xyz"]), ("qwen2", ["xy", "z"])):
            self.write_bpe(["x y"], (("xyz", NORMAL),), pre=name)
            self.assertEqual(self.pieces("xyz"), expected)

    def test_special_tokens(self) -> None:
        self.write_bpe(["a b"], (("<s>!", CONTROL), ("  ", USER_DEFINED)), add_bos_token=True)
        self.assertEqual(self.pieces("a<s>!b  <s"), ["<s>", "a", "<s>!", "b", "  ", "<", "s"])
        self.assertEqual(self.pieces("<s>ab"), ["<s>", "ab"])
        self.assertEqual(self.pieces(""), ["<s>"])

    def test_broken_utf8_keeps_its_bytes(self) -> None:
        self.write_bpe(["a b"])
        self.assertEqual(self.pieces(b"ab\xff\xadab\xc3"), ["ab", "ÿ", "Ń", "ab", "Ã"])

    def test_one_long_word(self) -> None:
        self.write_bpe(["a a", "aa aa", "Ġ Ġ"], pre="qwen2")
        self.assert_refused("has 30000 tokens", "-p", "a" * 120_000)
        self.assert_refused("has 60000 tokens", "-p", " " * 120_000)

    def test_unknown_tokenizers_still_take_ids(self) -> None:
        self.write_bpe(["a b"], pre="novel")
        self.assert_refused('unknown pre-tokenizer "novel"', "-p", "a")
        self.assertEqual(self.llama_text("--tokens", 4, "-n", 2), b"5,6\n")
        self.write_vocabulary([("a", NORMAL)], model="bert")
        self.assert_refused('unknown tokenizer "bert"', "-p", "a")

    def write_reply(self, *pieces: bytes) -> None:
        self.write_bpe(["a b"], tuple((spell(piece), NORMAL) for piece in pieces))

    def test_characters_split_between_tokens_come_out_whole(self) -> None:
        self.write_reply(b"a \xf0\x9f", b"\x98", b"\x80\t\xc3", b"\xad\r\n")
        self.assertEqual(self.llama_text("--tokens", 0, "-n", 4).decode(), "a 😀\tí\n\n")
        self.assertEqual(self.llama("--tokens", 0, "-n", 4)["text"], "a 😀\tí\r\n")
        self.assertEqual(self.llama_text("--tokens", 0, "-n", 1).decode(), "a \ufffd\ufffd\n")

    def test_no_control_reaches_the_terminal(self) -> None:
        self.write_reply(b"\x1b[2J\0\x07", b"\xc2", b"\x9b\x7f", b"\xffok")
        printed = self.llama_text("--tokens", 0, "-n", 4).decode()
        self.assertEqual(printed.replace("\ufffd", "?"), "?[2J?????ok\n")

    def test_generation_stops_at_any_ending(self) -> None:
        for ending, keys in (
            ("</s>", {"eos_token_id": 2}),
            ("<turn>", {"eot_token_id": 2}),
            ("<|im_end|>", {}),
        ):
            self.write_bpe(["a b"], (("hi", NORMAL), (ending, CONTROL), ("ho", NORMAL)), **keys)
            report = self.llama("--tokens", 0, "-n", 9)
            self.assertEqual((report["tokens"], report["stopped_by"]), ([1, 2], "end"))
            self.assertEqual(self.llama_text("--tokens", 0, "-n", 3, "--ignore-eos"), b"hiho\n")


class SentencePiece(TextTest):
    def test_the_best_score_merges_first(self) -> None:
        self.write_spm()
        self.assertEqual(self.pieces("abc ab  c"), ["<s>", "▁a", "bc", "▁ab", "▁", "▁", "c"])

    def test_unknown_characters(self) -> None:
        self.write_spm()
        self.assertEqual(self.pieces("é\n"), ["<s>", "▁", "<0xC3>", "<0xA9>", "<0x0A>"])
        self.write_spm(byte_tokens=False)
        self.assertEqual(self.pieces("aé"), ["<s>", "▁a", "<unk>"])

    def test_the_file_chooses_what_surrounds_a_prompt(self) -> None:
        self.write_spm()
        self.assertEqual(self.pieces("a</s>a"), ["<s>", "▁a", "</s>", "▁a"])
        self.write_spm(add_bos_token=False, add_eos_token=True, add_space_prefix=False)
        self.assertEqual(self.pieces("a"), ["a", "</s>"])

    def test_decoding(self) -> None:
        self.write_spm()
        self.assertEqual(self.llama_text("--tokens", 7, "-n", 3), b"bc a ab\n")
        self.assertEqual(self.llama_text("--tokens", self.texts.index("<0x49>"), "-n", 2), b"JK\n")
        self.assertEqual(self.llama_text("--tokens", 390, "-n", 2), b"\n")  # padding rows

    def test_long_text(self) -> None:
        self.write_spm()
        self.assert_refused("has 60001 tokens", "-p", "ab" * 60_000)

    def test_too_few_scores(self) -> None:
        self.write_spm(scores=[0.0])
        self.assert_refused("scores lacks a number for each token", "-p", "a")
