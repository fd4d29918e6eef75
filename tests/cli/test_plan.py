"""gpuhal plan."""

import math
from typing import Any

from tool import ToolTest

import gguf_file
from programs import Argument


class Plan(ToolTest):
    def plan(self, *options: Argument) -> Any:
        return self.report("plan", self.model, *options)

    def test_on_the_cpu(self) -> None:
        file = self.report("inspect", self.model)
        key = {name.removeprefix("llama."): value for name, value in file["metadata"].items()}
        head = key["embedding_length"] // key["attention.head_count"]
        plan = self.plan("--device", "cpu", "--context", 100)
        (part,) = plan["devices"]
        self.assertEqual((plan["n_gpu_layers"], plan["fits"], part["id"]), (0, True, "cpu:0"))
        values = key["block_count"] * 2 * key["attention.head_count_kv"] * head * 100
        self.assertEqual(part["kv_bytes"], 2 * values)
        padded = sum(item["bytes"] + -item["bytes"] % 256 for item in file["tensors"])
        self.assertEqual(part["weight_bytes"], padded)
        kinds = ("weight_bytes", "kv_bytes", "scratch_bytes")
        self.assertEqual(plan["bytes"], sum(part[kind] for kind in kinds))
        self.assertFalse(self.ledger.exists())

    def test_a_budget_decides_the_layers(self) -> None:
        whole = self.plan("--memory", "1G", "--context", 64)
        (part,) = whole["devices"]
        self.assertEqual(whole["n_gpu_layers"], whole["layers"])
        self.assertEqual(self.plan("--memory", 0, "--context", 64)["n_gpu_layers"], 0)
        short = ("--memory", part["bytes"] - 1, "--context", 64)
        host, gpu = self.plan(*short)["devices"]
        self.assertEqual((host["id"], gpu["id"]), ("cpu:0", part["id"]))
        self.assertLess(gpu["bytes"], part["bytes"])
        table = self.text("plan", self.model, *short)
        self.assertRegex(table, r"DEVICE +LAYERS +WEIGHTS +KV CACHE.*\ncpu:0 +input")
        self.assertIn(f"n_gpu_layers: {gpu['layers']} of {whole['layers']}", table)

    def test_a_model_that_does_not_fit_still_has_a_plan(self) -> None:
        self.assertFalse(self.plan("--headroom", "1000T")["fits"])
        self.assertIn("does not fit", self.text("plan", self.model, "--headroom", "1000T"))

    def write_mixture(self, **more: int | str) -> None:
        """Four layers, each with 1 KiB of cache a token and 1 MiB of experts."""
        keys = {"context_length": 65536, "embedding_length": 256, "attention.head_count": 2}
        metadata: gguf_file.Metadata = {"general.architecture": "moe"}
        metadata |= {f"moe.{name}": value for name, value in (keys | more).items()}
        shapes = {"token_embd.weight": [256, 1024], "output.weight": [256, 1024]}
        for layer in range(4):
            shapes[f"blk.{layer}.attn_q.weight"] = [256, 16]
            shapes[f"blk.{layer}.ffn_up_exps.weight"] = [256, 128, 8]
        tensors = {
            name: gguf_file.Tensor(gguf_file.F32, shape, bytes(4 * math.prod(shape)), [])
            for name, shape in shapes.items()
        }
        gguf_file.write(self.model, metadata, tensors)

    def test_the_largest_context_is_the_last_step_that_fits(self) -> None:
        self.write_mixture()
        where: list[Argument] = ["--memory", "64M"]
        plan = self.plan(*where)
        self.assertEqual(plan["max_context"], 65536)
        most = plan["max_gpu_context"]
        self.assertEqual(self.plan(*where, "--context", most)["n_gpu_layers"], 4)
        self.assertEqual(self.plan(*where, "--context", most + 256)["n_gpu_layers"], 3)
        self.assertIn(f"fits: 65536, or {most} with every", self.text("plan", self.model, *where))

        where = ["--split", "cpu", "--memory", "64M"]
        most = self.plan(*where)["max_context"]
        self.assertTrue(self.plan(*where, "--context", most)["fits"])
        self.assertFalse(self.plan(*where, "--context", most + 256)["fits"])
        self.assertIn("no context fits", self.text("plan", self.model, "--headroom", "1000T"))

    def test_no_context_is_sought_for_a_huge_header(self) -> None:
        keys = {"context_length": 2**30, "embedding_length": 64, "attention.head_count": 2}
        metadata: gguf_file.Metadata = {"general.architecture": "deep"}
        metadata |= {f"deep.{name}": value for name, value in keys.items()}
        tensor = gguf_file.Tensor(gguf_file.F32, [8], bytes(32), [])
        gguf_file.write(self.model, metadata, {f"blk.{i}.norm": tensor for i in range(8193)})
        plan = self.plan("--device", "cpu", "--context", 16)
        self.assertEqual((plan["fits"], plan["max_context"]), (True, None))
        self.assertIn("too many tensors", self.text("plan", self.model, "--context", 16))

    def test_experts_move_before_layers_do(self) -> None:
        self.write_mixture()
        sizes: list[Argument] = ["--context", 256, "--batch", 512]
        whole = self.plan(*sizes, "--memory", "1G", "--llama-cpp")["devices"][-1]["bytes"]
        sizes += ["--memory", whole - (3 << 19)]
        self.assertIn("-ngl 3 -c", self.plan(*sizes)["llama_cpp_flags"])
        plan = self.plan(*sizes, "--experts")
        self.assertEqual((plan["n_gpu_layers"], plan["host_expert_layers"]), (4, 2))
        self.assertEqual(plan["llama_cpp_flags"], "-ngl 5 -ncmoe 2 -c 256 -np 1 -fa on -ub 512")
        self.assertIn(
            "the experts of layers 0-1", self.text("plan", self.model, *sizes, "--experts")
        )

    def test_the_flags_leave_room_for_llama_cpp(self) -> None:
        self.write_mixture()
        own = self.plan("--memory", "1G", "--context", 1024)["devices"][-1]
        host, gpu = self.plan("--memory", "1G", "--context", 1024, "--llama-cpp")["devices"]
        self.assertEqual((host["layers"], host["weight_bytes"]), (0, 1 << 20))
        logits, mask = 511 * 1024 * 4, 512 * 1024 * 2
        self.assertGreater(gpu["scratch_bytes"], own["scratch_bytes"] + logits + mask)
        table = self.text("plan", self.model, "--memory", gpu["bytes"] - 1, "--context", 1024)
        self.assertRegex(table, r"(?s)n_gpu_layers: 4 of 4.*flags: -ngl 4 .*see --llama-cpp")

    def test_the_splits_of_a_large_vocabulary_are_counted(self) -> None:
        """Gemma 3 27B's output, which CUDA multiplies in three splits for 32 tokens."""
        keys = {"embedding_length": 5376, "attention.head_count": 1, "feed_forward_length": 21504}
        shapes = {"token_embd.weight": [32, 262208], "blk.0.norm.weight": [32]}
        gguf_file.write_sparse(
            self.model,
            {"general.architecture": "llama"} | {f"llama.{key}": n for key, n in keys.items()},
            {
                name: gguf_file.Tensor(gguf_file.F32, shape, b"", [])
                for name, shape in shapes.items()
            },
        )
        options = ["--memory", "8G", "--context", "1024", "--batch", "32", "--sequences"]
        one, all_32 = (self.plan(*options, n)["devices"][-1]["scratch_bytes"] for n in (1, 32))
        self.assertGreater(all_32 - one, (1 + 3) * 31 * 262208 * 4)

    def test_the_experts_packed_input_is_counted(self) -> None:
        """Qwen3 235B's layer, whose input CUDA packs in 8,320 bytes for 256 columns of a slot."""
        keys = {
            "embedding_length": 4096,
            "attention.head_count": 1,
            "expert_used_count": 8,
            "expert_feed_forward_length": 1536,
        }
        gguf_file.write_sparse(
            self.model,
            {"general.architecture": "llama"} | {f"llama.{key}": n for key, n in keys.items()},
            {"blk.0.norm.weight": gguf_file.Tensor(gguf_file.F32, [32], b"", [])},
        )
        options = ["--memory", "8G", "--context", "1024", "--batch"]
        two, all_32 = (self.plan(*options, n)["devices"][-1]["scratch_bytes"] for n in (2, 32))
        self.assertGreater(all_32 - two, 30 * 8 * 16 * 8320)

    def test_the_flags_follow_the_options(self) -> None:
        self.write_mixture()
        cache: list[Argument] = ["--context", "8k", "--sequences", 2, "--cache-type", "q8_0,Q4_0"]
        plan = self.plan(*cache, "--device", "cpu", "--batch", "4k")
        self.assertEqual(plan["devices"][0]["kv_bytes"], 4 * 8192 * 8 * (34 + 18))
        self.assertEqual(
            plan["llama_cpp_flags"],
            "-ngl 0 -dev none -c 8192 -np 2 -fa on -b 4096 -ub 4096 -ctk q8_0 -ctv q4_0",
        )
        two = self.plan("--memory", "96M,1G", "--context", "32k", "--batch", 8)
        self.assertIn("-ngl 5 -ts 2/3 -c", two["llama_cpp_flags"])
        self.assertIn(" --swa-full", self.plan("--full-windows")["llama_cpp_flags"])
        self.assertIsNone(self.plan("--as", "f16")["llama_cpp_flags"])
        self.write_mixture(block_count=4, num_loops=2)
        self.assertIn("-ngl 9 -c", self.plan("--memory", "1G")["llama_cpp_flags"])
        self.assertIn("looped", self.text("plan", self.model, "--memory", "400M"))

    def test_no_flags_are_given_that_llama_cpp_refuses(self) -> None:
        self.write_mixture(**{"attention.key_length_mla": 64})
        self.assertIn("-ctv q8_0", self.plan("--cache-type", "q8_0")["llama_cpp_flags"])
        self.assertIsNone(self.plan("--cache-type", "q8_0,f16")["llama_cpp_flags"])
        self.write_mixture()
        few: list[Argument] = ["--device", "cpu", "--context", 256, "--llama-cpp", "--sequences"]
        self.assertIn("-np 256", self.plan(*few, 256)["llama_cpp_flags"])
        plan = self.plan(*few, 257)
        self.assertIsNone(plan["llama_cpp_flags"])
        self.assertEqual(plan["devices"][0]["kv_bytes"], 257 * 256 * 4096)

    def test_an_unsure_plan_names_its_keys(self) -> None:
        self.assertFalse(self.plan()["unsure"])
        self.write_mixture(memory_slots=8, num_loops="two")
        plan = self.plan()
        self.assertTrue(plan["unsure"])
        self.assertEqual(plan["unsure_keys"], ["moe.memory_slots", "moe.num_loops"])
        self.assertRegex(self.text("plan", self.model), "unsure.*: moe.memory_slots, moe.num_loops")

    def test_refusals(self) -> None:
        self.assert_refused(2, "not 'q9'", "plan", self.model, "--cache-type", "q9")
        self.assert_refused(2, "one type", "plan", self.model, "--cache-type", "f16,f16,f16")
        self.assert_refused(1, "whole blocks", "plan", self.model, "--cache-type", "q4_k")
        self.assert_refused(2, "not both", "plan", self.model, "--experts", "--split", "cpu")
        self.assert_refused(1, "absent.gguf", "plan", self.folder / "absent.gguf")
        self.assert_refused(1, "nowhere", "plan", self.model, "--device", "nowhere:0")
        self.assert_refused(2, "--memory", "plan", self.model, "--memory", "lots")
        self.assert_refused(2, "commas", "plan", self.model, "--device", "cpu,")
