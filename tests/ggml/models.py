"""Small random models of the architectures of llama.cpp."""

import random
from dataclasses import replace
from string import ascii_lowercase

import gguf_file
from gguf_file import CONTROL, NORMAL, matrix, vector
from random_model import EPSILON, Spec, metadata_of, random_tensors

TOKENS = ["<s>", *ascii_lowercase, "ab"]
PROMPT = [1 + (7 * i + 3) % 26 for i in range(70)]
TOKENIZER = {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "gpt-2",
    "tokenizer.ggml.tokens": TOKENS,
    "tokenizer.ggml.token_type": [CONTROL] + [NORMAL] * 27,
    "tokenizer.ggml.merges": ["a b"],
    "tokenizer.ggml.bos_token_id": 0,
    "tokenizer.ggml.eos_token_id": 0,
    "tokenizer.ggml.add_bos_token": False,
}
EXPERTS = 8
QKV = ("attn_q", "attn_k", "attn_v")


def join(tensors, block, name, parts):
    rows = [row for part in parts for row in tensors.pop(f"{block}.{part}.weight").rows]
    tensors[f"{block}.{name}.weight"] = matrix(rows)


def add_experts(tensors, block, spec, rng):
    def stack(columns, rows, count):
        values = [
            [rng.gauss(0, columns**-0.5) for _ in range(columns)] for _ in range(rows * count)
        ]
        return replace(matrix(values), shape=[columns, rows, count])

    tensors[f"{block}.ffn_gate_inp.weight"] = stack(spec.width, EXPERTS, 1)
    for name in ("gate", "up", "down"):
        del tensors[f"{block}.ffn_{name}.weight"]
        sizes = (32, spec.width) if name == "down" else (spec.width, 32)
        tensors[f"{block}.ffn_{name}_exps.weight"] = stack(*sizes, EXPERTS)


def write_model(path, architecture="llama", kv_heads=1, head_size=32):
    keys = {}
    spec = Spec(
        architecture,
        layers=4,
        heads=2,
        kv_heads=2 if architecture == "gpt2" else kv_heads,
        head_size=head_size,
        rotated=head_size,
        vocabulary=len(TOKENS),
        rope_factors=architecture == "llama",
        tied=architecture == "gemma2",
        biased=QKV if architecture == "qwen2" else (),
    )
    tensors = random_tensors(replace(spec, architecture=architecture.removesuffix("moe")))
    rng = random.Random(2)
    for block in (f"blk.{i}" for i in range(spec.layers)):
        if architecture == "gemma2":
            for name in ("post_attention_norm", "post_ffw_norm"):
                tensors[f"{block}.{name}.weight"] = tensors[f"{block}.attn_norm.weight"]
        if architecture in ("phi3", "gpt2"):
            join(tensors, block, "attn_qkv", QKV)
        if architecture == "phi3":
            join(tensors, block, "ffn_up", ("ffn_gate", "ffn_up"))
        if architecture == "qwen3moe":
            add_experts(tensors, block, spec, rng)
        if architecture == "gpt2":
            del tensors[f"{block}.ffn_gate.weight"]
    if architecture == "qwen3moe":
        keys |= {"expert_count": EXPERTS, "expert_used_count": 3, "expert_feed_forward_length": 32}
    if architecture == "gemma2":
        keys |= {"attention.sliding_window": 16, "attn_logit_softcapping": 2.0}
    if architecture == "gpt2":
        keys |= {"attention.layer_norm_epsilon": EPSILON}
        for name, tensor in list(tensors.items()):
            if name.startswith(("blk", "output_norm")):
                bias = vector([rng.uniform(-1, 1) for _ in range(tensor.shape[-1])])
                tensors[name.replace("weight", "bias")] = bias
        tensors["position_embd.weight"] = matrix(
            [[rng.gauss(0, 0.1) for _ in range(spec.width)] for _ in range(spec.context)]
        )
    own = {f"{architecture}.{key}": value for key, value in keys.items()}
    gguf_file.write(path, metadata_of(spec) | own | TOKENIZER, tensors)
    return tensors


def write_adapter(path, tensors):
    """A LoRA of rank 4 for each matrix of the layers."""
    rng = random.Random(3)
    parts = {}
    for name, tensor in tensors.items():
        if name.startswith("blk") and len(tensor.shape) == 2:
            for side, columns, rows in (("a", tensor.shape[0], 4), ("b", 4, tensor.shape[1])):
                values = [[rng.gauss(0, 0.15) for _ in range(columns)] for _ in range(rows)]
                parts[f"{name}.lora_{side}"] = matrix(values)
    metadata = {"general.architecture": "llama", "general.type": "adapter", "adapter.type": "lora"}
    return gguf_file.write(path, metadata | {"adapter.lora.alpha": 4.0}, parts)
