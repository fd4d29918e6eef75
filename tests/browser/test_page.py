"""The page, driven in Chromium on WebGPU and on the CPU."""

import gzip
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from browser import BUILD, Handler, Server
from counting_model import SPELLING, TENSORS, TextTest, spell
from gguf_file import CONTROL, F32, NORMAL, Q8_0, write_sparse
from harness import read_floats
from page import Page
from random_model import Spec, metadata_of, random_tensors
from reference import relative_error

DEVICES = ["WebGPU", "CPU"]
SPEC = Spec(kind=Q8_0, vocabulary=257, context=32768)
TOKENIZER = {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "gpt-2",
    "tokenizer.ggml.tokens": ["ab", *SPELLING.values()],
    "tokenizer.ggml.merges": ["a b"],
}
PROMPT = "A prompt of more than one batch, with é and 😀 in it, goes on and on until about here."
# A real GPU states no size and is checked when it opens. SwiftShader refuses nothing.
SMALL_GPU = """
Object.defineProperty(GPUAdapterInfo.prototype, "architecture", { get: () => "small" });
const { createBuffer, popErrorScope } = GPUDevice.prototype;
let refusal;
let left = 3e6;
GPUDevice.prototype.createBuffer = function (desc) {
  refusal = desc.size > left ? new GPUOutOfMemoryError("no room") : null;
  left -= refusal ? 0 : desc.size;
  return createBuffer.call(this, desc);
};
GPUDevice.prototype.popErrorScope = function () {
  const error = refusal;
  refusal = null;
  return popErrorScope.call(this).then((real) => error ?? real);
};
"""
OLD_BROWSER = "delete GPUAdapter.prototype.info;"

server: Server
page: Page


def setUpModule() -> None:
    global server, page
    server = Server()
    page = Page(server)


def tearDownModule() -> None:
    page.driver.quit()
    server.stop()


def with_ranges(data: bytes, end: int | None = None) -> Callable[[Handler], None]:
    """As a model hub serves a file to another site. The connection drops at `end`."""

    def answer(handler: Handler) -> None:
        start = int(handler.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        handler.send_response(206)
        handler.send_header("Access-Control-Allow-Origin", "*")
        handler.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        handler.send_header("Content-Length", str(len(data) - start))
        handler.end_headers()
        handler.wfile.write(data[start:end])

    return answer


def in_parts(data: bytes) -> Callable[[Handler], None]:
    """As a server that gives less than was asked for, and does not say how much."""

    def answer(handler: Handler) -> None:
        start = int(handler.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        part = data[start : start + len(data) // 5]
        handler.send_response(206)
        handler.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(data)}")
        handler.end_headers()
        handler.wfile.write(part)

    return answer


def breaking_twice(data: bytes) -> Callable[[Handler], None]:
    ends = iter([None, len(data) - 100, 0])  # the first response is read only for the header
    return lambda handler: with_ranges(data, next(ends, None))(handler)


class PageTest(TextTest):
    def page_whose_worker_runs(self, script: str) -> Page:
        def serve_worker(handler: Handler) -> None:
            handler.send_response(200)
            handler.send_header("Content-Type", "text/javascript")
            handler.end_headers()
            handler.wfile.write(script.encode() + (BUILD / "site/worker.js").read_bytes())

        other = Server()
        self.addCleanup(other.stop)
        other.route("/site/worker.js", serve_worker)
        made = Page(other)
        self.addCleanup(made.driver.quit)
        return made

    def write_random(self, spec: Spec = SPEC, **keys: str) -> bytes:
        self.write(metadata_of(spec) | TOKENIZER | keys, random_tensors(spec))
        return self.model.read_bytes()

    def write_long_header(self) -> bytes:
        """No download holds it all, so reading it twice takes a second request."""
        return self.write_random(padding="x" * (8 << 20))

    def write_wide(self, ffn_width: int, layers: int = 1) -> None:
        """Its weights are zeros, which take no room on the disk."""
        spec = replace(SPEC, kind=F32, width=32, heads=2, layers=layers)
        tensors = random_tensors(spec)
        for tensor in tensors.values():
            tensor.shape = [ffn_width if n == spec.ffn_width else n for n in tensor.shape]
        write_sparse(
            self.model, metadata_of(replace(spec, ffn_width=ffn_width)) | TOKENIZER, tensors
        )

    def use(self, device: str) -> None:
        """A model that is loaded would be loaded again, from a file that is gone."""
        page.download(server.url + "/absent")
        page.choose(device)

    def assert_error(self, headline: str, detail: str, state: str = "empty") -> None:
        self.assertIn(headline, page.text("error"))
        self.assertIn(detail, page.text("error"))
        self.assertEqual(page.state, state)

    def assert_matches_native(self, on: Page) -> None:
        """The bound is test_models.py's for an f16 cache."""
        logits = self.folder / "logits"
        native = self.llama("-p", PROMPT, "-n", 8, "--precise", "--logits", logits)
        result = on.write(PROMPT, 8)
        self.assertEqual(result["ids"], native["tokens"])
        error = relative_error(result["logits"], read_floats(logits))
        print(f"logits within {error:.1e} on {on.text('adapter')}")
        self.assertLess(error, 2e-3)


class Models(PageTest):
    def assert_stops(self) -> None:
        page.start_writing("ab", 30000)
        page.until(lambda: "a second" in page.text("rate"))
        page["stop"].click()
        ids = page.result()["ids"]
        self.assertLess(len(ids), 30000)
        self.assertIn("stopped", page.text("rate"))

        page.start_writing("x" * 30000, 1)
        page.until(lambda: "of the prompt" in page.text("rate"))
        page["stop"].click()
        page.settle()
        self.assertEqual(page.text("rate"), "Stopped")
        self.assertEqual(page.write("ab", 2)["ids"], ids[:2])

    def test_a_run_matches_the_native_cpu_and_can_be_stopped(self) -> None:
        """In one test, since each load compiles the kernels again."""
        self.write_random()
        for device, adapter in zip(DEVICES, ["swiftshader (emulated", "WebAssembly"], strict=True):
            with self.subTest(device=device):
                self.use(device)
                page.pick(self.model)
                self.assertIn(adapter, page.text("adapter"))
                self.assertEqual(page["progress"].get_property("value"), 1)
                self.assert_matches_native(page)
                self.assertRegex(page.text("rate"), r"^8 tokens, [\d.]+ a second$")
                self.assert_stops()

    def test_a_url_loads_with_ranges_and_without(self) -> None:
        self.use("CPU")
        data = self.write_long_header()
        other = Server()
        self.addCleanup(other.stop)
        (BUILD / "served.gguf").write_bytes(data)
        self.addCleanup((BUILD / "served.gguf").unlink)
        for url in (
            other.route("/a.gguf", with_ranges(data)),
            server.route("/parts.gguf", in_parts(data)),
            server.route("/breaking.gguf", breaking_twice(data)),
            server.url + "/served.gguf",
        ):
            page.download(url)
            self.assertEqual(page.text("reply"), "")
            self.assert_matches_native(page)

    def test_a_server_without_ranges_is_not_asked_again_for_later_bytes(self) -> None:
        data, requests = bytes(range(256)) * (1 << 17), []

        def ignore_range(handler: Handler) -> None:
            requests.append(handler.path)
            handler.send_response(200)
            handler.send_header("Content-Length", str(len(data)))
            handler.end_headers()
            handler.wfile.write(data)

        script = """const source = await (await import("./sources.js")).openUrl(arguments[0]);
            return [...await source.read(15e6 + 1, 1), ...await source.read(30e6 + 2, 1)];"""
        found = page.driver.execute_script(script, server.route("/whole", ignore_range))
        self.assertEqual((found, len(requests)), ([data[15_000_001], data[30_000_002]], 1))

    def test_a_second_stop_does_not_wait(self) -> None:
        self.use("CPU")
        self.write_random()
        page.pick(self.model)
        page.start_writing("x" * 30000, 1)
        page.driver.execute_script("arguments[0].click(); arguments[0].click()", page["stop"])
        page.settle()
        self.assertEqual((page.state, page.text("rate")), ("empty", "Stopped"))
        page.pick(self.model)
        self.assert_matches_native(page)

    def test_words_are_cut_as_pcre2_cuts_them(self) -> None:
        self.use("CPU")
        text = "\ufeffI'M it'ſ  1234٣ é\u0301!?\n\n\t日本\x85\xa0x\ufeff 😀 "
        # Each pair of bytes merges, unless a cut parts it.
        merges = [f"{a} {b}" for a, b in dict.fromkeys(pairwise(spell(text.encode())))]
        tokens = [*SPELLING.values(), *(merge.replace(" ", "") for merge in merges)]
        spec = replace(SPEC, kind=F32, layers=1, vocabulary=len(tokens))
        tensors = random_tensors(spec)
        logits = self.folder / "logits"
        for name in ("gpt-2", "smollm", "qwen2"):
            keys = {"pre": name, "tokens": tokens, "merges": merges}
            own = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
            self.write(metadata_of(spec) | TOKENIZER | own, tensors)
            self.llama("-p", text, "-n", 1, "--logits", logits)
            page.pick(self.model)
            error = relative_error(page.write(text, 1)["logits"], read_floats(logits))
            self.assertLess(error, 2e-3, name)

    def test_text_stays_text(self) -> None:
        self.use("CPU")
        markup = "<img src=x onerror=alert(1)>"
        pieces = [markup.encode(), b"&amp;\xf0\x9f", b"\x98\x80</p>"]
        self.write_bpe(["a b"], tuple((spell(piece), NORMAL) for piece in pieces))
        self.write(self.metadata | {"general.name": markup}, TENSORS)
        count = "return document.querySelectorAll('*').length"
        elements = page.driver.execute_script(count)
        page.pick(self.model)
        page.write(markup + "<s>", 3)
        self.assertEqual(page.text("model"), markup)
        self.assertEqual(page.text("output"), f"{markup}<s>{markup}&amp;😀</p>")
        self.assertEqual(page.driver.execute_script(count), elements)

        self.write(self.metadata | {"general.architecture": markup}, TENSORS)
        page.pick(self.model)
        self.assert_error("cannot run this model", markup)
        self.assertEqual(page.driver.execute_script(count), elements)

    def test_the_model_ends_its_own_text(self) -> None:
        self.use("CPU")
        self.write_bpe(["a b"], (("hi", NORMAL), ("</s>", CONTROL)), eos_token_id=2)
        page.pick(self.model)
        self.assertEqual(page.write("<s>", 20)["ids"], [1])
        self.write_bpe(["a b"], (("</s>", CONTROL),), eos_token_id=1)
        page.pick(self.model)
        self.assertEqual(page.write("<s>", 20)["ids"], [])
        self.assertIn("ended its text", page.text("rate"))

    def test_smollm2_writes_with_a_small_heap(self) -> None:
        model = Path(os.environ["GPUHAL_TEST_MODELS"]) / "smollm2-q4_k_m.gguf"
        if not model.exists():
            self.skipTest(f"there is no {model}")
        self.use("WebGPU")
        page.pick(model)
        result = page.write("The capital of France is", 2)
        print(f"{page.text('output')!r} with {page.text('heap')}, of {page.text('size')}")
        self.assertTrue(page.text("reply").startswith(" Paris"))
        self.assertLess(result["heap"], model.stat().st_size / 2)

        page.choose("CPU")
        self.model = model
        native = self.llama("-p", "The capital of France is", "-n", 16, "--precise")["tokens"]
        self.assertEqual(page.write("The capital of France is", 16)["ids"], native)
        self.assertEqual(result["ids"], native[:2])

    def test_the_download_is_small(self) -> None:
        files = list((BUILD / "site").iterdir())
        self.assertIn("engine.wasm", [file.name for file in files])
        size = sum(len(gzip.compress(file.read_bytes(), 6)) for file in files)
        print(f"the site is {size} bytes with gzip")
        self.assertLess(size, 2_000_000)

    def test_a_phone_needs_no_sideways_scrolling(self) -> None:
        metrics = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}
        page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.addCleanup(page.driver.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        page.download(f"{server.url}/{'long' * 50}")
        width = page.driver.execute_script("return document.documentElement.scrollWidth")
        self.assertLessEqual(width, 320)

    def test_a_download_shows_progress_and_stops(self) -> None:
        self.use("CPU")
        self.write_wide(1 << 14)
        data, ended = self.model.read_bytes(), threading.Event()
        self.addCleanup(ended.set)

        def stall(handler: Handler) -> None:
            with_ranges(data, len(data) // 2)(handler)
            ended.wait()

        page.start_download(server.route("/slow.gguf", stall))
        page.until(lambda: 0 < page["progress"].get_property("value") < 1)
        page["stop"].click()
        page.settle()
        self.assertEqual((page.state, page.text("error")), ("empty", ""))


class BadInput(PageTest):
    def test_a_wrong_file(self) -> None:
        for data, words in ((b"<html>Sign in</html>", "an HTML page"), (b"", "an empty file")):
            self.model.write_bytes(data)
            page.pick(self.model)
            self.assert_error("not a whole GGUF model", words)

    def test_a_file_cut_short(self) -> None:
        data = self.write_random()
        for size in (50, len(data) - 100):
            self.model.write_bytes(data[:size])
            page.pick(self.model)
            self.assert_error("not a whole GGUF model", "truncated")

    def test_a_model_too_large(self) -> None:
        self.write_wide(1 << 24, layers=64)
        for device in DEVICES:
            self.use(device)
            page.pick(self.model)
            self.assert_error("too large for this device", "the model needs 41231")

    def test_a_model_that_the_gpu_refuses(self) -> None:
        small = self.page_whose_worker_runs(SMALL_GPU)
        self.assertEqual(small.text("adapter"), "google small")
        self.write_wide(1 << 14)
        small.pick(self.model)
        self.assertIn("too large for this device", small.text("error"))
        self.write_random()
        small.pick(self.model)
        self.assert_matches_native(small)

    def test_a_split_model(self) -> None:
        self.model = self.folder / "model-00001-of-00002.gguf"
        self.write(metadata_of(SPEC) | {"split.no": 0, "split.count": 2}, random_tensors(SPEC))
        page.pick(self.model)
        self.assert_error("cannot run this model", "split over several files")

    def test_a_prompt_too_long(self) -> None:
        self.write_random(replace(SPEC, context=16))
        page.pick(self.model)
        page.start_writing("x" * 16, 1)
        page.settle()
        self.assert_error("past a limit", "the model's context holds 16", "ready")

    def test_a_url_that_fails(self) -> None:
        data = self.write_long_header()
        other = Server()
        self.addCleanup(other.stop)
        sizes = iter(range(len(data), 2 * len(data)))

        def grow(handler: Handler) -> None:
            with_ranges(data.ljust(next(sizes)))(handler)

        def hide_size(handler: Handler) -> None:
            handler.send_response(200)
            handler.end_headers()

        failures = {
            server.url + "/absent.gguf": "answered 404",
            other.url + "/site/index.html": "CORS",
            server.route("/silent", lambda _: None): "cannot be reached",
            server.route("/cut", with_ranges(data, len(data) - 100)): "cut short",
            server.route("/growing", grow): "changed on the server",
            server.route("/unsized", hide_size): "the file's size",
        }
        for url, words in failures.items():
            with self.subTest(url=url):
                page.download(url)
                self.assert_error("could not be read", words)

    def test_a_lost_device(self) -> None:
        self.use("WebGPU")
        self.write_random(replace(SPEC, kind=F32, layers=1))
        page.pick(self.model)
        ids = page.write("ab", 2)["ids"]
        page.start_writing("ab", 30000)
        page.until(lambda: "a second" in page.text("rate"))
        page.driver.execute_cdp_cmd("Browser.crashGpuProcess", {})
        page.settle()
        self.assert_error("The GPU was lost", "")
        page.pick(self.model)
        self.assertEqual(page.write("ab", 2)["ids"], ids)

    def test_no_webgpu(self) -> None:
        plain = Page(server, webgpu=False)
        self.addCleanup(plain.driver.quit)
        self.assertIn("No WebGPU here", plain.text("notice"))
        self.assertEqual(plain.text("adapter"), "WebAssembly")
        self.write_random()
        plain.pick(self.model)
        self.assert_matches_native(plain)

    def test_webgpu_that_throws(self) -> None:
        old = self.page_whose_worker_runs(OLD_BROWSER)
        self.assertIn("No WebGPU here", old.text("notice"))
        self.assertEqual((old.text("adapter"), old.text("error")), ("WebAssembly", ""))
