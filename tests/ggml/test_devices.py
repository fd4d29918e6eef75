"""Choosing devices, their memory, and their failures, as llama.cpp's programs meet them."""

import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from models import PROMPT, write_model
from programs import run
from server import LLAMA_BIN, ON_PLUGIN, PluginTest, llama

MIB = 1 << 20
ON_MOCK = (*ON_PLUGIN, "-ngl", 99)  # llama.cpp would leave all of its 1 GiB free


def listed(**settings):
    """Each of the plug-in's devices, with its free MiB."""
    printed = llama("llama-server", "--list-devices", **settings).stdout
    found = re.findall(r"GPUHAL\d+: .* \((\w+:\d+)\) \(\d+ MiB, (\d+) MiB free", printed)
    return {name: int(free) for name, free in found}


def heap_bytes(server):
    """Those in use. The resident size also has the free heap, which wanders by several MiB."""
    seen = server.log().count("heap: ")
    time.sleep(0.5)
    server.process.send_signal(signal.SIGUSR2)
    while len(sizes := re.findall(r"heap: (\d+) bytes", server.log())) == seen:
        time.sleep(0.02)
    return int(sizes[-1])


class Devices(PluginTest):
    def setUp(self):
        super().setUp()
        write_model(self.model)

    def test_the_default_is_the_gpus_or_else_the_cpu(self):
        known = self.report("devices")["devices"]
        gpus = [device["id"] for device in known if device["id"] != "cpu:0"]
        self.assertEqual(list(listed(devices="")), gpus or ["cpu:0"])

    def test_devices_are_named_in_any_order(self):
        self.assertEqual(list(listed(devices="mock:1, CPU,mock:0")), ["mock:1", "cpu:0", "mock:0"])

    def test_a_bad_name_is_explained_and_the_host_runs_on(self):
        for devices, words in (
            ("cpu:7", "no device 'cpu:7'"),
            ("cpu,cpu:0", "twice"),
            ("x", "'x'"),
        ):
            result = llama(
                "llama-bench", "-m", self.model, "-p", 2, "-n", 0, "-t", 1, devices=devices
            )
            self.assertRegex(result.stdout, f"gpuhal: GPUHAL_DEVICES: .*{words}")
            self.assertEqual(result.returncode, 0)

    def test_the_bench_times_the_plugin_beside_the_peer(self):
        rows = self.report(
            *("engine", self.model, "--device", "cpu", "--threads", 1, "--repeats", 1),
            *("--decode", 2, "--prefill", 4, "--rotate", "256K"),
            *("--llama-bench", LLAMA_BIN / "llama-bench", "--plugin", os.environ["GPUHAL_PLUGIN"]),
            program="gpuhal-bench",
        )["results"]
        self.assertEqual([row["test"] for row in rows if row["ratio"] > 0], ["prefill", "decode"])

    def test_the_bench_times_a_product_beside_ggmls(self):
        rows = self.report(
            *("matvec", "--device", "cpu", "--type", "Q4_K,I2_S", "--rows", 64, "--repeats", 1),
            *("--rotate", "256K", "--ggml", LLAMA_BIN.parent / "lib/libggml.so"),
            program="gpuhal-bench",
        )["results"]
        self.assertEqual([bool(row["peer_microseconds"]) for row in rows], [True, False])

    def test_two_servers_see_each_others_memory(self):
        """Each process has a mock of its own, so only the ledger can tell."""
        large = (*ON_MOCK, "-c", 1200000, "-ub", 8)
        with self.server(*large, devices="mock:0"):
            free = listed(devices="mock:0,mock:1")
            self.assertLess(free["mock:0"], 1024 - 1200000 * 4 * 2 * 32 * 2 // MIB)
            self.assertEqual(free["mock:1"], 1024)
            second = llama(
                "llama-completion", "-m", self.model, *large, "-p", "a", devices="mock:0"
            )
            self.assertRegex(second.stdout, r"gpuhal: GPUHAL0: no room for \d+ bytes")
            self.assertGreater(second.returncode, 0)
        self.assertEqual(listed(devices="mock:0"), {"mock:0": 1024})

    def test_other_programs_see_its_buffers(self):
        with self.server(*ON_PLUGIN, "-c", 65536, devices="cpu:0") as server:
            self.assertRegex(
                run("gpuhal", "devices").stdout.decode(), f"{server.process.pid}.*llama"
            )

    def test_a_full_device_fails_the_load_with_its_message(self):
        for skip in range(3):  # the weights, the cache and the compute buffer
            result = llama(
                *("llama-completion", "-m", self.model, *ON_MOCK, "-p", "a", "-n", 1),
                devices="mock:0",
                GPUHAL_TEST_FAILURE=f"create_buffer {skip} full",
            )
            self.assertRegex(result.stdout, "gpuhal: GPUHAL0: .*the planned failure")
            self.assertGreater(result.returncode, 0)

    def test_a_gpu_that_will_not_open_is_reached_another_way(self):
        for devices in ("", "mock:0"):
            result = llama(
                *("llama-completion", "-m", self.model, *ON_MOCK, "-p", "a", "-n", 1, "-v"),
                devices=devices,
                LD_PRELOAD=os.environ["GPUHAL_MOCK"],
                GPUHAL_TEST_TWIN="1",
                GPUHAL_TEST_FAILURE="open 0 full",
            )
            self.assertEqual("using twin:0, since" in result.stdout, not devices, result.stdout)
            self.assertEqual(result.returncode == 0, not devices)

    def test_a_failure_while_serving_fails_the_request(self):
        for failure in ("create_buffer 3 full", "run_list 4 lost"):
            with self.server(*ON_MOCK, devices="mock:0", GPUHAL_TEST_FAILURE=failure) as server:
                for _ in range(2):
                    reply = server.ask(
                        "completion", {"prompt": PROMPT, "n_predict": 8, "ignore_eos": True}
                    )
                    self.assertEqual(reply["error"]["code"], 500)
                self.assertRegex(server.log(), "gpuhal: GPUHAL0: .*the planned failure")

    def test_a_loss_is_not_hidden_by_later_layers_on_the_cpu(self):
        placed = ("-np", 1, "--no-op-offload", "-ot", r"blk\.3\..*=CPU,^output.*=CPU")
        request = {"prompt": PROMPT, "n_predict": 1, "n_probs": 2, "cache_prompt": False}
        for skip in range(4, 10):
            lost = f"run_list {skip} lost"
            with self.server(
                *ON_MOCK, *placed, devices="mock:0", GPUHAL_TEST_FAILURE=lost
            ) as server:
                likeliest = set()
                while "error" not in (reply := server.ask("completion", request)):
                    likeliest.add(
                        reply["completion_probabilities"][0]["top_logprobs"][0]["logprob"]
                    )
                self.assertLessEqual(len(likeliest), 1)

    def test_a_cache_that_no_kernel_can_reach_fails_the_load(self):
        result = llama(
            *("llama-completion", "-m", self.model, *ON_PLUGIN, "-ngl", 2, "-c", 4300000),
            *("-ub", 8, "-fit", "off", "-p", "a"),
            devices="mock:0",
        )
        self.assertRegex(result.stdout, "gpuhal: GPUHAL0: cache_k_l3 .* shorter context")
        self.assertGreater(result.returncode, 0)

    def test_2000_requests_leave_memory_flat(self):
        """Their lengths differ, so most of their graphs are new."""
        rng = random.Random(1)

        def serve(count):
            prompts = [rng.choices(PROMPT, k=rng.randint(1, 200)) for _ in range(count)]
            with ThreadPoolExecutor(4) as clients:
                list(clients.map(lambda prompt: server.complete(prompt, 2, n_probs=0), prompts))
            return heap_bytes(server)

        options = (*ON_PLUGIN, "--cache-ram", 0, "-c", 1024)
        with self.server(*options, LD_PRELOAD=os.environ["GPUHAL_MOCK"]) as server:
            # These fill the cache of graphs, which a larger batch than any before empties.
            server.complete(rng.choices(PROMPT, k=1000), 2, n_probs=0)
            settled = max(serve(500), serve(500))
            self.assertLess(serve(2000) - settled, MIB)
