#!/usr/bin/env python3
"""Writes kernels/formats/codebooks.h from the IQ grids in the `gguf` package."""

import textwrap
from pathlib import Path
from typing import Any

from gguf import quants

from output_file import replacing

TARGET = Path(__file__).resolve().parent.parent / "kernels/formats/codebooks.h"

HEAD = """\
/* Written by scripts/make_codebooks.py. The grids are constants of the IQ formats, the work of the
 * ggml authors (MIT licence), read from their `gguf` package. An entry is eight 2-bit or four 4-bit
 * codes, lowest first; a code is the rank of a grid value. */
/* clang-format off */
"""

GRIDS: dict[str, Any] = {
    "iq1": quants.IQ1_S,
    "iq2_xxs": quants.IQ2_XXS,
    "iq2_xs": quants.IQ2_XS,
    "iq2_s": quants.IQ2_S,
    "iq3_xxs": quants.IQ3_XXS,
    "iq3_s": quants.IQ3_S,
}


def pack(point: list[float], levels: list[float]) -> int:
    width = 16 // len(point)
    return sum(levels.index(value) << (width * i) for i, value in enumerate(point))


def table(name: str, quant: Any) -> str:
    quant.init_grid()
    points = quant.grid.reshape(quant.grid_shape).tolist()
    entries = " ".join(f"{pack(point, sorted(quant.grid_map))}," for point in points)
    rows = "\n".join(line.replace(" ", "") for line in textwrap.wrap(entries, 115))
    return f"\nCODEBOOK({name}_codebook, {len(points)}) = {{\n{rows}\n}};\n"


def users() -> str:
    pairs = [("IQ1_M", "iq1")] + [(quant.qtype.name, name) for name, quant in GRIDS.items()]
    rows = "".join(f" \\\n    X({user}, {name}_codebook)" for user, name in pairs)
    return (
        f"\n/* X(type, the one table that its decoder reads) */\n#define CODEBOOK_USERS(X){rows}\n"
    )


def main() -> None:
    tables = "".join(table(name, quant) for name, quant in GRIDS.items())
    with replacing(TARGET) as partial:
        partial.write_text(HEAD + users() + tables + "/* clang-format on */\n")


if __name__ == "__main__":
    main()
