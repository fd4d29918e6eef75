"""The library as a subproject, fetched with git."""

from outside import CMAKE, ROOT, Outside, run


class Fetched(Outside):
    def test_fetch_content_from_a_git_url(self) -> None:
        self.need("git")
        # A repository of its own, so that the test sees uncommitted work and needs no checkout.
        repository = self.folder / "repository"
        run("git", "init", "-q", "--bare", "-b", "main", repository)
        git = ["git", "-C", ROOT, f"--git-dir={repository}", f"--work-tree={ROOT}"]
        run(*git, "add", "CMakeLists.txt", "LICENSE", "cmake", "include", "src", "backends")
        run(*git, "add", "kernels", "bench", "examples", "tests", "tools")
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        run(*git, *author, "commit", "-q", "--no-verify", "--no-gpg-sign", "-m", "Snapshot")

        options = [f"-DURL={repository.as_uri()}", "-DGPUHAL_GPU_BACKENDS=OFF"]
        build = self.check_cmake_consumer(*options, "-DCMAKE_C_FLAGS=-Og")
        run(CMAKE, "--install", build, "--prefix", self.folder / "parent")
        self.assertEqual(list(self.folder.glob("parent/*")), [])
