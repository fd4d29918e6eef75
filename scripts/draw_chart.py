#!/usr/bin/env python3
"""Draw the reports of `gpuhal-bench compare --json`, or of `engine`, as one SVG chart."""

import argparse
import json
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from output_file import replacing

WIDTH, LABELS, BARS, ROW, MARGIN = 840, 330, 440, 26, 14
OURS, PEER, INK = "#2563a8", "#8a8f98", "#1f2328"


@dataclass
class Group:
    title: str
    ratios: list[tuple[str, float]]


def label_of(row: dict[str, Any]) -> str:
    label = f"{row['test']} {row['tokens']:,} tokens"
    label += f" after {row['depth']:,}" if row["depth"] else ""
    label += f", {row['conversations']} at once" if row["conversations"] > 1 else ""
    return label + (f", {row['cache'].upper()} cache" if row["cache"] != "f16" else "")


def read_group(report: dict[str, Any]) -> Group:
    """A model has each of its rows, and products the weakest type for each count of tokens."""
    rows = report["results"]
    threads = f", {report['threads']} threads" if report["device"].startswith("cpu") else ""
    device = f"{report['device']}: {report['name']}{threads}"
    if rows and "model" in rows[0]:
        if rows[0]["ratio"] is None:
            raise ValueError("it was measured without --llama-bench")
        title = f"{Path(rows[0]['model']).stem}, {device}"
        return Group(title, [(label_of(row), row["ratio"]) for row in rows])
    weakest: dict[int, tuple[str, float]] = {}
    for row in sorted((row for row in rows if row.get("ratio")), key=lambda row: row["ratio"]):
        label = f"{row['tokens']:,} at once: {row['type']}"
        weakest.setdefault(row["tokens"], (label, row["ratio"]))
    return Group(f"The weakest type's product, {device}", [weakest[n] for n in sorted(weakest)])


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(groups: list[Group]) -> str:
    unit = BARS / max(1.0, *(ratio for group in groups for _, ratio in group.ratios))
    peer_x = LABELS + unit
    y = MARGIN + ROW // 2
    shapes = [text(peer_x, y, "llama.cpp = 1", 'text-anchor="middle"')]
    for group in groups:
        y += ROW
        shapes.append(text(MARGIN, y, group.title, 'font-weight="bold"'))
        for label, ratio in group.ratios:
            y += ROW
            shapes += [
                text(LABELS - 10, y, label, 'text-anchor="end"'),
                f'<rect x="{LABELS}" y="{y - 14}" width="{ratio * unit:.0f}" height="18" '
                f'fill="{OURS}"/>',
                f'<path d="M{peer_x:.0f} {y - 18}v{ROW}" stroke="{PEER}" stroke-width="2"/>',
                text(LABELS + max(ratio, 1) * unit + 8, y, f"{ratio:.2f}x"),
            ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + ROW}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="14" fill="{INK}">'
        "<title>Tokens a second, relative to llama.cpp</title>"
        '<rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([head, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT.json")
    parser.add_argument("-o", dest="output", type=Path, required=True, metavar="OUT.svg")
    arguments = parser.parse_args()
    groups: list[Group] = []
    for path in arguments.reports:
        try:
            for line in path.read_text(encoding="utf-8").splitlines():
                group = read_group(json.loads(line))
                if groups and groups[-1].title == group.title:
                    groups[-1].ratios += group.ratios
                elif group.ratios:
                    groups.append(group)
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"cannot chart {path}: {error}")
    if not groups:
        sys.exit("the reports hold no results")
    try:
        with replacing(arguments.output, arguments.reports) as partial:
            partial.write_text(draw(groups), encoding="utf-8")
    except OSError as error:
        sys.exit(f"cannot write the chart: {error}")


if __name__ == "__main__":
    main()
