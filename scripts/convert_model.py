"""Convert a SmolLM-family checkpoint (config, tokenizer and safetensors) to an F16 GGUF."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from output_file import replacing

Json = dict[str, Any]
Floats = NDArray[np.float32]

CHECKPOINT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model*.safetensors"]


class ConversionError(Exception):
    """The checkpoint is not one that this converter knows."""


def read_json(path: Path) -> Json:
    content: Json = json.loads(path.read_text(encoding="utf-8"))
    return content


def widen(raw: NDArray[np.uint8], dtype: str) -> Floats:
    if dtype == "BF16":  # numpy lacks it: it is the top half of an f32
        return (raw.view("<u2").astype(np.uint32) << 16).view(np.float32)
    if dtype in ("F16", "F32"):
        return raw.view("<f2" if dtype == "F16" else "<f4").astype(np.float32)
    raise ConversionError(f"tensors of type {dtype} are not supported")


def read_safetensors(path: Path) -> Iterator[tuple[str, Floats]]:
    content = np.memmap(path, np.uint8, "r")
    (header_size,) = struct.unpack("<Q", content[:8].tobytes())
    header = json.loads(content[8 : 8 + header_size].tobytes())
    header.pop("__metadata__", None)
    data = content[8 + header_size :]
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        yield name, widen(data[begin:end], entry["dtype"]).reshape(entry["shape"])


def interleave_halves(matrix: Floats, heads: int) -> Floats:
    """Checkpoints rotate rows (i, i + size/2) of a head; GGUF's llama rotates (2i, 2i + 1)."""
    halves = matrix.reshape(heads, 2, -1, matrix.shape[1])
    return halves.swapaxes(1, 2).reshape(matrix.shape)


def check_supported(config: Json, tokenizer: Json) -> None:
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise ConversionError("only llama checkpoints without rope scaling are supported")
    if config.get("attention_bias") or config.get("mlp_bias"):
        raise ConversionError("checkpoints with biases are not supported")
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if [step["type"] for step in steps] != ["Digits", "ByteLevel"]:
        raise ConversionError("only SmolLM's tokenizer is supported")


def add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    entries = [(f"[PAD{i}]", gguf.TokenType.UNUSED) for i in range(config["vocab_size"])]
    for text, index in tokenizer["model"]["vocab"].items():
        entries[index] = (text, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        entries[added["id"]] = (added["content"], kind)
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in entries])
    writer.add_token_types([kind for _, kind in entries])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_tensors(writer: gguf.GGUFWriter, config: Json, folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for path in sorted(folder.glob("model*.safetensors")):
        for source_name, values in read_safetensors(path):
            name = names.get_name(source_name, try_suffixes=(".weight",))
            if name is None:
                raise ConversionError(f"unknown tensor {source_name}")
            if name.endswith("attn_q.weight"):
                values = interleave_halves(values, config["num_attention_heads"])
            elif name.endswith("attn_k.weight"):
                values = interleave_halves(values, config["num_key_value_heads"])
            writer.add_tensor(name, values if values.ndim == 1 else values.astype(np.float16))


def write_model(folder: Path, name: str, target: Path) -> None:
    config = read_json(folder / "config.json")
    tokenizer = read_json(folder / "tokenizer.json")
    check_supported(config, tokenizer)
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    add_shape(writer, config)
    add_tokenizer(writer, config, tokenizer)
    if template := read_json(folder / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)
    add_tensors(writer, config, folder)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(folder: Path, name: str, target: Path) -> None:
    inputs = [path for pattern in CHECKPOINT_FILES for path in folder.glob(pattern)]
    with replacing(target, inputs) as partial:
        write_model(folder, name, partial)
