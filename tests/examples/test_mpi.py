"""example-mpi over loopback, under the mpirun that GPUHAL_MPIEXEC names."""

import math
import os
import re
import subprocess

import counting_model
from gguf_file import Metadata, matrix, vector
from harness import ExampleTest, read_floats
from programs import BIN, Argument
from random_model import Spec, metadata_of, random_tensors

SPEC = Spec(layers=4)
TENSORS = random_tensors(SPEC)
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "127.0.0.0/8",
    "OMPI_MCA_oob_tcp_if_include": "127.0.0.0/8",
}


def size_of(*prefixes: str) -> int:
    return sum(len(tensor.data) for name, tensor in TENSORS.items() if name.startswith(prefixes))


class Ranks(ExampleTest):
    def mpirun(self, ranks: int, *arguments: Argument) -> subprocess.CompletedProcess[str]:
        program = BIN / "example-mpi"
        words = [os.environ["GPUHAL_MPIEXEC"], "-n", ranks, program, "-m", self.model, *arguments]
        return subprocess.run(
            [*map(str, words), "--device", "cpu", "-t", "1"],
            env=os.environ | OPEN_MPI,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def test_three_ranks_give_one_devices_logits(self) -> None:
        self.write(metadata_of(SPEC), TENSORS)
        alone, shared = self.folder / "alone", self.folder / "shared"
        common: list[Argument] = ["--random-tokens", 19, "-n", 6, "--batch", 8, "--logits"]
        reply = self.llama_text(*common, alone).decode()
        result = self.mpirun(3, *common, shared)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout, reply)
        self.assertEqual(len(read_floats(shared)), SPEC.vocabulary)
        self.assertEqual(read_floats(shared), read_floats(alone))
        self.assertEqual(
            sorted(re.findall(r"rank (\d): layers (\S+) on cpu:0, (\d+) bytes", result.stderr)),
            [
                ("0", "0-1", str(size_of("token_embd", "blk.0", "blk.1"))),
                ("1", "2-2", str(size_of("blk.2"))),
                ("2", "3-3", str(size_of("blk.3", "output"))),
            ],
        )

    def test_it_runs_without_a_usable_ledger(self) -> None:
        self.write(metadata_of(SPEC), TENSORS)
        self.ledger.write_text("not a folder")
        result = self.mpirun(2, "--tokens", 1, "-n", 3)
        reply = self.llama_text("--tokens", 1, "-n", 3).decode()
        self.assertEqual((result.returncode, result.stdout), (0, reply), result.stderr)
        self.assertIn("warning: reservations cannot be shared", result.stderr)
        self.assertIn("on cpu:0", result.stderr)

    def test_a_rank_that_fails_ends_the_others(self) -> None:
        self.write(metadata_of(SPEC), TENSORS)
        result = self.mpirun(2, "--tokens", 1, "--logits", self.folder / "absent" / "logits")
        self.assertIn("cannot write", result.stderr)
        self.assertEqual(result.returncode, 1)

    def write_counting(self, keys: Metadata, nan_token: int) -> None:
        """In two layers, so that two ranks can share it."""
        tensors = dict(counting_model.TENSORS)
        tensors |= {name.replace("blk.0", "blk.1"): tensor for name, tensor in tensors.items()}
        rows = list(tensors["token_embd.weight"].rows)
        rows[nan_token] = [math.nan] * len(rows[0])
        tensors["token_embd.weight"] = matrix(rows)
        self.write(metadata_of(counting_model.SPEC) | {"llama.block_count": 2} | keys, tensors)

    def test_logits_that_are_not_finite_in_the_prompt(self) -> None:
        bias = vector([0.0] * (SPEC.vocabulary - 1) + [math.nan])
        self.write(metadata_of(SPEC), TENSORS | {"output.bias": bias})
        result = self.mpirun(2, "--tokens", 1, "-n", 0, "--logits", self.folder / "logits")
        self.assertIn("after 1 tokens are not finite", result.stderr)
        self.assertEqual((result.returncode, (self.folder / "logits").exists()), (1, False))

    def test_logits_that_are_not_finite_in_a_step(self) -> None:
        self.write_counting({}, nan_token=4)
        result = self.mpirun(2, "--tokens", 1, "-n", 9)
        self.assertIn("after 4 tokens are not finite", result.stderr)
        self.assertEqual(result.returncode, 1)

    def test_it_stops_at_an_ending(self) -> None:
        self.write_counting({"tokenizer.ggml.eot_token_id": 4}, nan_token=4)
        result = self.mpirun(2, "--tokens", 1, "-n", 9)
        self.assertEqual((result.returncode, result.stdout), (0, "2,3\n"))

    def test_it_says_when_the_context_is_full(self) -> None:
        self.write_counting({"llama.context_length": 2}, nan_token=4)
        result = self.mpirun(2, "--tokens", 1, "-n", 9)
        self.assertEqual((result.returncode, result.stdout), (0, "2,3\n"))
        self.assertEqual(result.stderr.count("the context of 2 tokens is full"), 1)
