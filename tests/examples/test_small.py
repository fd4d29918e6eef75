"""The short examples, on every device."""

from gguf_file import Q8_0
from harness import ExampleTest
from programs import devices, run
from random_model import Spec, metadata_of, random_tensors
from reference import relative_error


class Small(ExampleTest):
    def test_matvec_sums_each_row(self) -> None:
        spec = Spec(kind=Q8_0)
        tensors = random_tensors(spec)
        self.write(metadata_of(spec), tensors)
        expected = [sum(row) for row in tensors["output.weight"].rows]
        for device in devices():
            printed = self.output_of("example-matvec", self.model, "output.weight", device)
            self.assertLess(relative_error(list(map(float, printed.split())), expected), 1e-2)

    def test_matvec_names_what_is_missing(self) -> None:
        self.write({}, random_tensors(Spec()))
        result = run("example-matvec", self.model, "absent.weight", "cpu")
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"absent.weight", result.stderr)

    def test_custom_backend_runs_the_librarys_kernels(self) -> None:
        self.assertEqual(self.output_of("example-custom-backend").split(), [b"6", b"15"])

    def test_custom_kernel_penalises_each_choice(self) -> None:
        for device in devices():
            with self.subTest(device=device):
                printed = self.output_of("example-custom-kernel", device)
                self.assertEqual(printed.split(), b"3 1 3 2 1 0".split())

    def test_native_kernel_scales_each_value(self) -> None:
        for device in devices():
            with self.subTest(device=device):
                result = run("example-native-kernel", device)
                if not device.startswith(("cpu", "cuda", "rocm", "opencl")):
                    self.assertIn(b"no kernel in the device's language", result.stderr)
                    continue
                if b"needs NVRTC" in result.stderr:
                    self.skipTest("NVRTC is not installed")
                self.assertEqual(result.stdout.split(), b"2.5 5 7.5 10".split(), result.stderr)
