"""Writing a file so that a failure loses nothing, as the programs do."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def is_stream(path: Path) -> bool:
    """A pipe, a device, or a name for an open descriptor."""
    return (
        str(path) in ("/dev/stdout", "/dev/stderr")
        or str(path.parent) in ("/dev/fd", "/proc/self/fd")
        or (path.exists() and not path.is_file())
    )


@contextmanager
def replacing(target: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields the path to write, which becomes `target` only if the block ends well.

    Raises OSError if `target` is one of `inputs`, by any name.
    """
    if target.exists() and any(target.samefile(path) for path in inputs):
        raise OSError(f"{target} is an input, which would be lost")
    if is_stream(target):
        yield target
        return
    target = Path(os.path.realpath(target))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
    with tempfile.TemporaryDirectory(suffix=".partial", dir=target.parent) as folder:
        partial = Path(folder) / target.name
        yield partial
        if target.exists():
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            shutil.copymode(target, partial)
        partial.replace(target)
