"""A model that follows token i with i + 1, and vocabularies for it."""

from gguf_file import BYTE, CONTROL, NORMAL, UNKNOWN, Metadata, matrix, vector
from harness import ExampleTest
from random_model import Spec, metadata_of, random_tensors

SPEC = Spec(layers=1, width=32, ffn_width=32, heads=2, vocabulary=400, context=64)

PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
SHIFTED = [byte for byte in range(256) if byte not in PRINTABLE]
SPELLING = {byte: chr(byte) for byte in PRINTABLE}
SPELLING |= {byte: chr(0x100 + index) for index, byte in enumerate(SHIFTED)}


def spell(data: bytes) -> str:
    return "".join(SPELLING[byte] for byte in data)


def counting_tensors() -> dict:
    """Layers that add nothing, and tokens as corners of a cube, each nearest to itself alone."""
    tensors = random_tensors(SPEC)
    for name in ("blk.0.attn_output.weight", "blk.0.ffn_down.weight"):
        tensors[name] = matrix([[0.0] * 32] * 32)
    corners = [[(i >> bit % 9 & 1) - 0.5 for bit in range(32)] for i in range(SPEC.vocabulary)]
    tensors["token_embd.weight"] = matrix(corners)
    tensors["output.weight"] = matrix(corners[-1:] + corners[:-1])
    tensors["output_norm.weight"] = vector([1.0] * 32)
    return tensors


TENSORS = counting_tensors()


class TextTest(ExampleTest):
    def write_vocabulary(self, tokens: list[tuple[str, int]], **keys) -> None:
        """A key whose value is None is left out."""
        self.texts = [text for text, _ in tokens]
        keys = {"tokens": self.texts, "token_type": [kind for _, kind in tokens]} | keys
        own = {f"tokenizer.ggml.{key}": value for key, value in keys.items() if value is not None}
        self.metadata: Metadata = metadata_of(SPEC) | own
        self.write(self.metadata, TENSORS)

    def pieces(self, text: str | bytes) -> list[str]:
        return [self.texts[token] for token in self.llama("-p", text, "-n", 0)["prompt_tokens"]]

    def write_bpe(self, merges: list[str], first: tuple = (), **keys) -> None:
        tokens = [("<s>", CONTROL), *first, *((SPELLING[byte], NORMAL) for byte in range(256))]
        tokens += [(merge.replace(" ", ""), NORMAL) for merge in merges]
        usual = {"model": "gpt2", "pre": "gpt-2", "merges": merges, "bos_token_id": 0}
        self.write_vocabulary(tokens, **(usual | keys))

    def write_spm(self, byte_tokens: bool = True, **keys) -> None:
        scored = {"▁": -9, "a": -9, "b": -9, "c": -9, "ab": -2, "bc": -1, "▁a": -3, "▁ab": -4}
        tokens = [("<unk>", UNKNOWN), ("<s>", CONTROL), ("</s>", CONTROL)]
        tokens += [(text, NORMAL) for text in scored]
        tokens += [(f"<0x{byte:02X}>", BYTE) for byte in range(256 if byte_tokens else 0)]
        scores = [float(scored.get(text, 0)) for text, _ in tokens]
        self.write_vocabulary(tokens, **({"model": "llama", "scores": scores} | keys))
