"""How the programs write their output files."""

import os
import resource
import signal
import subprocess
from pathlib import Path

from tool import ToolTest

from programs import Argument, command

MATRIX = "blk.0.attn_k.weight"


class Outputs(ToolTest):
    def setUp(self) -> None:
        super().setUp()
        self.dump: list[Argument] = ["dump", self.model, MATRIX, "--device", "cpu", "-o"]
        self.tensor = self.output_of("gpuhal", *self.dump, "-")
        self.out = self.folder / "out"
        self.out.write_bytes(b"old")

    def files(self) -> set[Path]:
        return set(self.folder.iterdir()) - {self.ledger}

    def test_a_reader_of_the_old_file_is_unharmed(self) -> None:
        before = self.model.read_bytes()
        with self.model.open("rb") as model, self.out.open("rb") as out:
            self.output_of("gpuhal", *self.dump, self.out)
            self.output_of("gpuhal", "synth", "tiny", self.model, "--seed", 1)
            self.assertTrue(model.read() == before and out.read() == b"old")
        self.assertEqual(self.out.read_bytes(), self.tensor)
        self.assertNotEqual(self.model.read_bytes(), before)
        self.assertEqual(self.files(), {self.model, self.out})

    def test_a_failed_or_killed_write_loses_nothing(self) -> None:
        for action, status in ((signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)):

            def limit_files(action: signal.Handlers = action) -> None:
                signal.signal(signal.SIGXFSZ, action)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

            for words in (self.dump, ["synth", "tiny"]):
                line = command("gpuhal", *words, self.out)
                done = subprocess.run(line, capture_output=True, preexec_fn=limit_files)
                self.assertEqual(done.returncode, status, done.stderr)
                self.assertEqual(self.files(), {self.model, self.out})
                self.assertEqual(self.out.read_bytes(), b"old")

    def test_links_and_permissions_stay(self) -> None:
        self.out.chmod(0o640)
        for target in ("out", "n" * 255):
            link = self.folder / f"to-{target[0]}"
            link.symlink_to(target)
            self.output_of("gpuhal", *self.dump, link)
            self.assertTrue(link.is_symlink())
            self.assertEqual((self.folder / target).read_bytes(), self.tensor)
        self.assertEqual(self.out.stat().st_mode & 0o777, 0o640)
        loop = self.folder / "loop"
        loop.symlink_to("loop")
        self.assert_refused(1, "symbolic links", *self.dump, loop)

    def test_a_read_only_file_is_not_replaced(self) -> None:
        self.out.chmod(0o444)
        if os.access(self.out, os.W_OK):
            self.skipTest("this user may write any file")
        self.assert_refused(1, "Permission denied", *self.dump, self.out)
        self.assertEqual(self.out.read_bytes(), b"old")

    def test_pipes_and_descriptors_are_written_as_they_are(self) -> None:
        self.assertEqual(self.output_of("gpuhal", *self.dump, "/dev/stdout"), self.tensor)
        with self.out.open("ab") as log:
            subprocess.run(command("gpuhal", *self.dump, "/dev/stdout"), stdout=log, check=True)
        self.assertEqual(self.out.read_bytes(), b"old" + self.tensor)
        fifo = self.folder / "fifo"
        os.mkfifo(fifo)
        with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            self.output_of("gpuhal", "dump", self.model, "output_norm.weight", "-o", fifo)
            self.assertEqual(len(reader.read()), self.tensors()["output_norm.weight"]["bytes"])
        self.assertTrue(fifo.is_fifo())

    def test_standard_output_that_is_the_model_is_refused(self) -> None:
        before = self.model.read_bytes()
        with self.model.open("r+b") as model:
            words = command("gpuhal", *self.dump, "-")
            done = subprocess.run(words, stdout=model, stderr=subprocess.PIPE, check=False)
        self.assertIn(b"model itself", done.stderr)
        self.assertTrue(self.model.read_bytes() == before)
