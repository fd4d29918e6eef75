"""Sizes, counts, lists and device ids as people write them, and --map."""

from typing import Any

from tool import ToolTest

from programs import Argument

MIB = 1 << 20


class Options(ToolTest):
    def plan(self, *options: Argument) -> Any:
        return self.report("plan", self.model, *options)

    def test_a_size_that_lost_its_unit_is_wrong_usage(self) -> None:
        plan: list[Argument] = ["plan", self.model]
        for size in ("24", "81920", "8G,24"):
            self.assert_refused(2, "has no unit", *plan, "--memory", size)
        self.assert_refused(2, "has no unit", *plan, "--headroom", 2)
        self.assert_refused(2, "has no unit", "reserve", 20, "--device", "cpu", "--", "true")

    def test_a_decimal_comma_is_wrong_usage(self) -> None:
        for size in ("1,5G", "0,5G", "8G,1,5G", "24,576M"):
            self.assert_refused(2, "with a point", "plan", self.model, "--memory", size)
        self.assert_refused(2, "with a point", "plan", self.model, "--headroom", "1,5G")

    def test_sizes(self) -> None:
        for size, budget in ((".5G", 512), ("8Gi", 8192), (64 * MIB, 64), ("0G,5G", 5120)):
            part = self.plan("--memory", size, "--context", 64)["devices"][-1]
            self.assertEqual(part["budget"], budget * MIB)
        self.assertEqual(self.plan("--memory", "24B")["n_gpu_layers"], 0)
        found = self.report("load", self.model, "--device", "cpu", "--chunk", 65536)
        self.assertEqual(found["chunk_size"], 65536)

    def test_lists_may_have_spaces(self) -> None:
        spaced = self.plan("--memory", "2M, 100M ", "--context", 64, "--batch", 8)
        self.assertEqual([part["budget"] for part in spaced["devices"]], [100 * MIB, 2 * MIB])
        parts = self.plan("--split", "cpu=1, cpu")["devices"]
        self.assertEqual([part["layers"] for part in parts], [1, 3])

    def test_counts_take_k_and_seconds_do_not(self) -> None:
        plan = self.plan("--device", "cpu", "--context", "128k", "--batch", "1K")
        self.assertEqual((plan["context"], plan["batch"]), (131072, 1024))
        self.assert_refused(2, "'4G'", "plan", self.model, "--context", "4G")
        self.assert_refused(2, "seconds", "reserve", "1M", "--wait", "5m", "--", "true")

    def test_ids_in_any_case(self) -> None:
        self.assertEqual(self.report("load", self.model, "--device", "CPU:0")["device"], "cpu:0")
        self.assertEqual(self.plan("--device", "Cpu")["devices"][0]["id"], "cpu:0")
        held = self.report("reserve", "1M", "--device", "CPU:0", "--", "true")
        self.assertEqual(held["device"], "cpu:0")

    def test_mapping_is_asked_for(self) -> None:
        for options in ([], ["--no-map"], ["--map"]):
            load = self.report("load", self.model, "--device", "cpu", "--verify", *options)
            (part,) = self.plan("--device", "cpu", *options)["devices"]
            mapped = load["bytes"] if options == ["--map"] else 0
            self.assertEqual((load["mapped_bytes"], part["mapped_bytes"]), (mapped, mapped))
        self.assert_refused(2, "not both", "load", self.model, "--map", "--no-map")
        self.assertIn("--map", self.text("plan", self.model, "--headroom", "1000T"))
