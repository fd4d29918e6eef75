"""The packages that CPack makes."""

import os
import tarfile
from pathlib import Path

from outside import BUILD, CC, Outside, run


class Packaged(Outside):
    WANTED = ("gpuhal.h", "libgpuhal.so.0", "libgpuhal.a", "gpuhal.pc", "gpuhal-config.cmake")

    def pack(self, generator: str, pattern: str) -> Path:
        config = BUILD / "CPackConfig.cmake"
        run(os.environ["CPACK"], "--config", config, "-G", generator, "-B", self.folder)
        return next(self.folder.glob(pattern))

    def test_tarball(self) -> None:
        with tarfile.open(self.pack("TGZ", "libgpuhal-*.tar.gz")) as archive:
            names = {Path(name).name for name in archive.getnames()}
        self.assertLessEqual(set(self.WANTED), names)

    def test_deb(self) -> None:
        self.need("dpkg-deb", "dpkg-shlibdeps", "file")
        package = self.pack("DEB", "libgpuhal_*.deb")
        self.assertIn("libc6", run("dpkg-deb", "--field", package, "Depends"))
        run("dpkg-deb", "--extract", package, self.folder / "root")
        files = {path.name: path for path in (self.folder / "root/usr").rglob("*")}
        self.assertLessEqual(set(self.WANTED), set(files))
        program, library = self.folder / "program", files["libgpuhal.so.0"]
        run(
            CC,
            "-I",
            self.folder / "root/usr/include",
            self.source / "matvec.c",
            library,
            "-o",
            program,
        )
        self.check_sums(program, str(library.parent))
