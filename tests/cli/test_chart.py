"""scripts/draw_chart.py."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from programs import ProgramTest


class Chart(ProgramTest):
    def test_the_chart_is_drawn_to_scale(self) -> None:
        rows = [{"test": "decode", "tokens": 8, "depth": 0, "ratio": ratio} for ratio in (0.5, 2)]
        report, chart = self.folder / "report.json", self.folder / "chart.svg"
        report.write_text(json.dumps({"device": "cuda:0", "name": "<A&B>", "results": rows}))
        script = Path(__file__).parents[2] / "scripts/draw_chart.py"
        subprocess.run([sys.executable, script, report, "-o", chart], check=True)
        drawn = ElementTree.parse(chart).getroot()
        self.assertIn("cuda:0: <A&B>", list(drawn.itertext()))
        short, long = (int(bar.attrib["width"]) for bar in drawn.findall("{*}rect[@x]"))
        self.assertEqual(long, 4 * short)
