"""The base of the command line's tests."""

from typing import Any

from programs import Argument, ProgramTest, run


class ToolTest(ProgramTest):
    """Each test has a tiny model."""

    def setUp(self) -> None:
        super().setUp()
        self.model = self.folder / "tiny.gguf"
        self.report("synth", "tiny", self.model)

    def tensors(self) -> dict[str, Any]:
        return {item["name"]: item for item in self.report("inspect", self.model)["tensors"]}

    def text(self, *arguments: Argument) -> str:
        return self.output_of("gpuhal", *arguments).decode()

    def assert_refused(self, status: int, words: str, *arguments: Argument) -> None:
        with self.subTest(arguments=arguments):
            done = run("gpuhal", *arguments)
            self.assertIn(words, done.stderr.decode())
            self.assertEqual((done.returncode, done.stdout), (status, b""))
