"""gpuhal-llama leaves its model's files alone, and copies them unless told to map."""

import gguf_file
from harness import ExampleTest
from programs import Argument, run
from random_model import Spec, metadata_of, random_tensors

SPEC = Spec()
TENSORS = random_tensors(SPEC)
PROMPT: list[Argument] = ["--tokens", "1,2", "-n", 2]


class Files(ExampleTest):
    def test_an_output_that_is_any_shard_is_refused(self) -> None:
        shards = [self.folder / f"model-0000{number}-of-00002.gguf" for number in (1, 2)]
        for number, shard in enumerate(shards):
            keys = metadata_of(SPEC) | {"split.no": number, "split.count": 2}
            gguf_file.write(shard, keys, dict(list(TENSORS.items())[number::2]))
        before = [shard.read_bytes() for shard in shards]
        self.model = shards[0]
        soft, hard = self.folder / "soft", self.folder / "hard"
        soft.symlink_to(shards[1])
        hard.hardlink_to(shards[0])
        for option in ("--logits", "--final-logits"):
            for output in (*shards, soft, hard):
                self.assert_refused("is the model itself", *PROMPT, option, output)
        self.assertTrue([shard.read_bytes() for shard in shards] == before)

    def test_logits_go_to_a_pipe(self) -> None:
        self.write(metadata_of(SPEC), TENSORS)
        logits = self.folder / "logits"
        text = self.llama_text(*PROMPT, "--logits", logits)
        piped = self.llama_text(*PROMPT, "--logits", "/dev/stdout")
        self.assertEqual(piped, text + logits.read_bytes())

    def test_mapping_is_asked_for(self) -> None:
        self.write(metadata_of(SPEC), TENSORS)
        copied, told, mapped = (self.llama(*PROMPT, *how) for how in ([], ["--no-map"], ["--map"]))
        for report in (copied, told, mapped):
            (part,) = report["plan"]["devices"]
            self.assertEqual(part["mapped_bytes"] > 0, report is mapped)
            self.assertEqual(report["tokens"], copied["tokens"])
        self.assert_refused("not both", *PROMPT, "--map", "--no-map", status=2)

    def test_a_model_too_large_to_copy_is_told_of_map(self) -> None:
        self.write(metadata_of(SPEC), TENSORS)
        crowded: list[Argument] = [*PROMPT, "--headroom", "1000T"]
        self.assert_refused("--map", *crowded)
        told = run("gpuhal-llama", "-m", self.model, "--device", "cpu", *crowded, "--no-map")
        self.assertEqual((told.returncode, b"--map" in told.stderr), (1, False))
