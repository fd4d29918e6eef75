#!/usr/bin/env python3
"""Fail if a file includes one from a layer that it may not, or if src/ names a backend outside its
table, or if src/ledger uses a context or a device. docs/architecture.md draws the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each includes only itself and those before it. A backend's folders stand for every backend's.
LAYERS = [
    "include",
    "src/platform",
    "kernels/formats",
    "kernels/dialects",
    "kernels/ops",
    "src/codec",
    "src/ledger",
    "src/core",
    "src/ops",
    "src/graph",
    "backends/common",
    "backends/common/ops",
    "backends/*",
    "backends/*/ops",
    "src/gguf",
    "src/loader",
    "src/allocator",
    "src/init",
    "tools",
    "bench",
    "examples",
    "integrations",
]
DRIVER = {"include", "src/platform", "backends/common"}
PROGRAM = {"include", "tools"}
BELOW_GRAPH = set(LAYERS[: LAYERS.index("src/graph")])
# These may include still less.
ONLY = {
    "backends/common": DRIVER | {"kernels/dialects"},
    "backends/*": DRIVER,
    "src/gguf": {"include", "src/platform"},
    "src/loader": BELOW_GRAPH | {"src/gguf"},
    "src/allocator": BELOW_GRAPH | {"src/gguf", "src/loader"},
    "tools": PROGRAM,
    "bench": PROGRAM,
    # A caller's kernel is written over the installed headers.
    "examples": PROGRAM | {"kernels/formats", "kernels/dialects"},
    "integrations": {"include"},
}
# The public headers declare these, so no rule on includes would keep them out of src/ledger.
HANDLES = re.compile(r"\bgpuhal_(context|device)\b")
TABLE = "src/init/backends.c"
BACKEND_NAMES = re.compile(
    r"cuda|vulkan|opencl|webgpu|rocm|level.?zero|(?<![a-z])(hip|metal)(?![a-z])", re.IGNORECASE
)


def layer_of(path: str) -> tuple[str | None, str | None]:
    """The layer of a path from the root, and the backend whose own it is."""
    parts = path.split("/")
    if parts[0] == "backends" and parts[1] != "common":
        return ("backends/*/ops" if parts[2] == "ops" else "backends/*"), parts[1]
    found = [layer for layer in LAYERS if path.startswith(layer + "/")]
    return max(found, key=len, default=None), None


def may_include(source: str, target: str) -> bool:
    (layer, backend), (other, other_backend) = layer_of(source), layer_of(target)
    if not layer or not other or (backend and other_backend and backend != other_backend):
        return False
    return layer == other or (
        LAYERS.index(other) < LAYERS.index(layer) and other in ONLY.get(layer, LAYERS)
    )


def faults(root: Path) -> Iterator[str]:
    for path in sorted(
        p for top in {x.split("/")[0] for x in LAYERS} for p in root.glob(top + "/**/*")
    ):
        name = path.relative_to(root).as_posix()
        if not path.is_file() or path.suffix in (".txt", ".pyc"):
            continue
        text = path.read_text()
        for included in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', text, re.MULTILINE):
            folders = (path.parent, root / "src", root, root / "include", root / "tools")
            target = next((f / included for f in folders if (f / included).is_file()), None)
            other = target.resolve().relative_to(root).as_posix() if target else name
            if not may_include(name, other):
                yield f"{name} may not include {other}"
        if (
            name.startswith("src/")
            and name != TABLE
            and (found := BACKEND_NAMES.search(name + text))
        ):
            yield f"{name} names a backend ({found[0]}); only {TABLE} may"
        if name.startswith("src/ledger/") and (found := HANDLES.search(text)):
            yield f"{name} may not use {found[0]}"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    found = list(faults(root))
    for fault in found:
        print(fault, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
