"""Whole models, and the ways to place one, against ggml's CPU backend."""

import os
import re
from unittest import mock

from models import PROMPT, write_adapter, write_model
from server import DEVICE, ON_CPU, ON_PLUGIN, PluginTest, divergence

# The models are in f32, so this is the cache's rounding and ggml's table for GELU.
BOUND = 1e-4
QUANTISED_BOUND = 1e-2  # ggml rounds the queries to Q8_0 too


class Models(PluginTest):
    def reference(self, *options):
        with self.server(*ON_CPU, *options) as server:
            return server.complete(PROMPT, 12)

    def check(self, wanted, *options, bound=BOUND, **settings):
        """Returns the log."""
        with self.server("-v", *options, **settings) as server:
            self.assertLess(divergence(wanted, server.complete(PROMPT, 12, wanted)), bound)
            return server.log()

    def assert_splits(self, log, count):
        self.assertEqual(set(re.findall(r"graph splits = (.*)", log)), {str(count)})

    def test_each_architecture_stays_on_the_device(self):
        for architecture in ("llama", "qwen2", "qwen3", "gemma2", "phi3", "gpt2"):
            write_model(self.model, architecture)
            wanted = self.reference()
            for flash in ("on", "off"):
                with self.subTest(architecture=architecture, flash=flash):
                    self.assert_splits(self.check(wanted, *ON_PLUGIN, "-fa", flash), 2)

    def test_experts_run_on_the_device_or_come_from_the_host(self):
        write_model(self.model, "qwen3moe")
        wanted = self.reference()
        self.assert_splits(self.check(wanted, *ON_PLUGIN, "-fa", "on"), 2)
        self.check(wanted, *ON_PLUGIN, "--cpu-moe", devices="mock:0")

    def test_yarn_stays_on_the_device(self):
        write_model(self.model)
        yarn = ("--rope-scaling", "yarn", "--rope-scale", 4, "--yarn-orig-ctx", 64)
        wanted = self.reference(*yarn)
        self.assert_splits(self.check(wanted, *ON_PLUGIN, *yarn, "-fa", "on"), 2)
        with self.server(*ON_CPU) as plain:
            self.assertGreater(divergence(wanted, plain.complete(PROMPT, 12, wanted)), 10 * BOUND)

    def test_a_quantised_cache_is_turned_by_the_librarys_transform(self):
        write_model(self.model, "qwen3", head_size=64)
        cache = ("-fa", "on", "-ctk", "q8_0", "-ctv", "q8_0")
        wanted = self.reference(*cache)
        with mock.patch.dict(os.environ, GPUHAL_EXPLAIN="1"):
            log = self.check(wanted, *ON_PLUGIN, *cache, bound=QUANTISED_BOUND)
        self.assertRegex(log, r"hadamard, .*heads\]: portable_head_store")

    def test_layers_split_over_two_devices(self):
        write_model(self.model)
        options = ("-dev", "GPUHAL0,GPUHAL1", "-ts", "1,1", "-ngl", 99)
        log = self.check(self.reference(), *options, devices=f"{DEVICE},mock:1")
        self.assert_splits(log, 3)
        self.assertRegex(log, r"GPUHAL1 KV buffer size = +0*[.1-9]")

    def test_tensors_split_over_two_devices(self):
        write_model(self.model, "qwen3", kv_heads=2)
        options = (
            "-dev",
            "GPUHAL0,GPUHAL1",
            "-sm",
            "tensor",
            "-fa",
            "on",
            "-ngl",
            99,
            "-fit",
            "off",
        )
        self.check(self.reference(), *options, devices="mock:0,mock:1")

    def test_layers_are_shared_with_the_cpu(self):
        """The mock is a discrete GPU, so a prompt's products go to it from the CPU's layers."""
        write_model(self.model)
        wanted = self.reference()
        for devices in (DEVICE, "mock:0"):
            with self.subTest(devices):
                log = self.check(wanted, *ON_PLUGIN, "-ngl", 2, devices=devices)
                self.assertIn("offloaded 2/5 layers", log)
        self.assertRegex(log, r"graph splits = \d\d+ \(with bs=512\)")

    def test_an_adapter_applies(self):
        adapter = ("--lora", write_adapter(self.folder / "lora.gguf", write_model(self.model)))
        wanted = self.reference(*adapter)
        self.assert_splits(self.check(wanted, *ON_PLUGIN, *adapter, "-fa", "on"), 2)
        with self.server(*ON_PLUGIN) as plain:
            self.assertGreater(divergence(wanted, plain.complete(PROMPT, 12, wanted)), 100 * BOUND)
