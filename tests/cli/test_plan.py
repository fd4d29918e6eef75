"""gpuhal plan."""

from typing import Any

from tool import ToolTest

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

    def test_refusals(self) -> None:
        self.assert_refused(1, "absent.gguf", "plan", self.folder / "absent.gguf")
        self.assert_refused(1, "nowhere", "plan", self.model, "--device", "nowhere:0")
        self.assert_refused(2, "--memory", "plan", self.model, "--memory", "lots")
        self.assert_refused(2, "commas", "plan", self.model, "--device", "cpu,")
