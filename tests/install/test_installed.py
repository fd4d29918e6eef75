"""The library as it is installed, and then moved."""

import re
import shlex
from pathlib import Path

from outside import BUILD, CC, CMAKE, ROOT, Outside, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]


class Installed(Outside):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        staged = cls.folder / "staged"
        run(CMAKE, "--install", BUILD, DESTDIR=str(staged))
        cls.root = staged.rename(cls.folder / "moved")
        cls.lib = next(cls.root.rglob("gpuhal.pc")).parents[1]
        cls.headers = sorted(next(cls.root.rglob("gpuhal.h")).parent.glob("*.h"))

    def pkg_config(self, *options: str) -> list[str]:
        folder = str(self.lib / "pkgconfig")
        return shlex.split(run("pkg-config", *options, "gpuhal", PKG_CONFIG_PATH=folder))

    def write(self, name: str, text: str) -> Path:
        (self.source / name).write_text(text)
        return self.source / name

    def all_includes(self) -> str:
        return "".join(f"#include <gpuhal/{header.name}>\n" for header in self.headers)

    def link(self, compiler: list[str], source: Path, libraries: list[str]) -> Path:
        program = self.folder / "program"
        run(*compiler, *STRICT, *self.pkg_config("--cflags"), source, "-o", program, *libraries)
        return program

    def programs(self) -> list[Path]:
        return sorted(self.root.rglob("bin/*")) or self.skip("the programs are not built")

    def test_pkg_config_links_the_shared_library(self) -> None:
        program = self.link([CC, "-std=c11"], self.source / "matvec.c", self.pkg_config("--libs"))
        self.check_sums(program, str(self.lib))

    def test_pkg_config_links_the_static_library(self) -> None:
        flags = self.pkg_config("--libs", "--static")
        flags[flags.index("-lgpuhal")] = str(self.lib / "libgpuhal.a")
        self.check_sums(self.link([CC, "-std=c11"], self.source / "matvec.c", flags))

    def test_the_manuals_programs_run(self) -> None:
        for page in ("README.md", "docs/integrating.md"):
            with self.subTest(page):
                (text,) = re.findall(r"```c\n(.*?)```", (ROOT / page).read_text(), re.S)
                source = self.write("engine.c", text)
                program = self.link([CC, "-std=c11"], source, self.pkg_config("--libs"))
                self.check_sums(program, str(self.lib))

    def test_find_package(self) -> None:
        self.check_cmake_consumer(f"-DCMAKE_PREFIX_PATH={self.headers[0].parents[2]}")

    def test_each_header_stands_alone_in_c11(self) -> None:
        for header in self.headers:
            source = self.write("alone.c", f"#include <gpuhal/{header.name}>\nint x;\n")
            run(CC, "-std=c11", "-fsyntax-only", *STRICT, *self.pkg_config("--cflags"), source)

    def test_cxx17_links_every_function(self) -> None:
        self.need("c++")
        taken = "".join(f"auto *take_{name} = {name};\n" for name in self.declared())
        source = self.write("all.cpp", self.all_includes() + taken + "int main() {}\n")
        self.link(["c++", "-std=c++17"], source, self.pkg_config("--libs"))

    def declared(self) -> set[str]:
        text = "".join(header.read_text() for header in self.headers)
        names = set(re.findall(r"^GPUHAL_API\s[^(]*?(gpuhal_\w+)\(", text, re.MULTILINE))
        self.assertIn("gpuhal_version", names)
        return names

    def test_the_exports_are_the_declared_functions(self) -> None:
        exported = run("nm", "-Dj", "--defined-only", self.lib / "libgpuhal.so").split()
        self.assertEqual(set(exported), self.declared())

    def test_the_library_needs_no_vendor_library(self) -> None:
        dynamic = run("readelf", "-d", self.lib / "libgpuhal.so")
        needed = set(re.findall(r"NEEDED.*\[lib(\w+)", dynamic))
        self.assertEqual(needed - {"m", "dl", "pthread", "hwloc"}, {"c"})

    def test_the_archive_keeps_to_its_prefixes(self) -> None:
        listing = run("nm", "-g", "--defined-only", self.lib / "libgpuhal.a")
        names = re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.MULTILINE)
        self.assertIn("gpuhal_version", names)
        self.assertEqual([name for name in names if not re.match("gpuhal_|ghal_|__", name)], [])

    def test_no_descriptor_ends_in_padding(self) -> None:
        """A later field would land in it, unseen by struct_size, and be read as what it held."""
        planted = "struct planted_desc { double a; int b; };\n"
        source = self.write("padding.c", self.all_includes() + planted)
        report = run(CC, "-fsyntax-only", "-Wpadded", *self.pkg_config("--cflags"), source)
        padded = re.findall(
            r"padding (?:struct )?size.*\n.*?(\w+_(?:desc|vtable|stats|reservation))\b", report
        )
        self.assertEqual(padded, ["planted_desc"])

    def compile_kernel(self, compiler: list[str], name: str, first: str, prelude: str) -> None:
        self.need(compiler[0])
        text = f'{first}\n#include "kernels/dialects/{prelude}"\n#include "row_sums.h"\n'
        (folder,) = self.pkg_config("--variable=kerneldir")
        run(*compiler, f"-I{folder}", self.write(name, text), "-o", self.folder / "kernel")

    def test_the_callers_kernel_compiles_as_glsl(self) -> None:
        self.compile_kernel(["glslc", "-DDECODES=1"], "kernel.comp", "#version 450", "glsl.h")

    def test_the_callers_kernel_compiles_as_cuda(self) -> None:
        self.compile_kernel(["nvcc", "-ptx", "-arch=sm_75"], "kernel.cu", "", "cuda.h")

    def test_the_programs_find_their_library(self) -> None:
        for program in self.programs():
            printed = run(program, "--version", LD_LIBRARY_PATH="")
            self.assertEqual(printed.split(), [program.name, *self.pkg_config("--modversion")])

    def test_the_man_pages_hold_every_command_and_option(self) -> None:
        for program in self.programs():
            page = next(self.root.rglob(f"man1/{program.name}.1")).read_text().replace("\\-", "-")
            commands = re.findall(r"^  (\S+)", run(program, "--help"), re.MULTILINE)
            sections = page.split("\n.SS ")[1:]
            self.assertTrue(commands)
            for command, section in zip(commands, sections, strict=True):
                options = re.findall(r"^  (\S+)", run(program, command, "--help"), re.MULTILINE)
                listed = re.findall(r"^\.B (\S+)", section.split("\n.SH")[0], re.MULTILINE)
                self.assertEqual((section.split()[1], listed), (command, options))
