"""scripts/draw_chart.py."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from programs import ProgramTest

SCRIPT = Path(__file__).parents[2] / "scripts/draw_chart.py"


class Chart(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        row = {"model": "8b.gguf", "test": "decode", "tokens": 8, "depth": 0, "conversations": 1}
        rows = [row | {"cache": "f16", "ratio": ratio} for ratio in (0.5, 2)]
        self.figures = self.folder / "report.json"
        self.figures.write_text(json.dumps({"device": "cuda:0", "name": "<A&B>", "results": rows}))

    def draw(self, output: Path) -> subprocess.CompletedProcess[bytes]:
        words = [sys.executable, "-B", SCRIPT, self.figures, "-o", output]
        return subprocess.run(words, capture_output=True, check=False)

    def test_a_report_is_not_overwritten(self) -> None:
        before = self.figures.read_bytes()
        link = self.folder / "link.svg"
        link.symlink_to(self.figures)
        for output in (self.figures, link):
            done = self.draw(output)
            self.assertEqual(self.figures.read_bytes(), before)
            self.assertIn(b"is an input", done.stderr)
            self.assertEqual(done.returncode, 1)

    def test_an_old_chart_is_replaced_by_renaming(self) -> None:
        chart = self.folder / "chart.svg"
        chart.write_bytes(b"old")
        with chart.open("rb") as reader:
            self.assertEqual(self.draw(chart).returncode, 0)
            self.assertEqual(reader.read(), b"old")
        self.assertEqual(self.draw(Path("/dev/stdout")).stdout, chart.read_bytes())
        self.assertEqual(set(self.folder.iterdir()), {chart, self.figures})

    def test_the_chart_is_drawn_to_scale(self) -> None:
        chart = self.folder / "chart.svg"
        self.assertEqual(self.draw(chart).returncode, 0)
        drawn = ElementTree.parse(chart).getroot()
        self.assertIn("8b, cuda:0: <A&B>", list(drawn.itertext()))
        short, long = (int(bar.attrib["width"]) for bar in drawn.findall("{*}rect[@x]"))
        self.assertEqual(long, 4 * short)

    def test_products_show_their_weakest_type(self) -> None:
        ratios = {"Q4_K": 2, "IQ1_S": 0.75, "I2_S": None}
        rows = [{"type": name, "tokens": 8, "ratio": ratio} for name, ratio in ratios.items()]
        with self.figures.open("a") as figures:
            figures.write("\n" + json.dumps({"device": "cuda:0", "name": "GPU", "results": rows}))
        words = list(ElementTree.fromstring(self.draw(Path("/dev/stdout")).stdout).itertext())
        self.assertEqual(
            [word for word in words if word.strip()][-2:], ["8 at once: IQ1_S", "0.75x"]
        )
