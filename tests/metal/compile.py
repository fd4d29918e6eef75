"""Stands in for Metal's compiler: builds a .metal file into a shared object for the host.

Usage: compile.py SOURCE OUTPUT C++_COMPILER [CLANG]

A host compiler accepts much that Metal's does not. So with CLANG, the source is first read as C++
for OpenCL, which has Metal's address spaces, and held to Metal's further rules.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
KERNEL = re.compile(r"\bkernel\s+void\s+(\w+)\s*\(([^{]*)\)\s*\{")
ATTRIBUTE = re.compile(r"\[\[\s*(\w+)\s*(?:\((\d+)\))?\s*\]\]")
SHARED_ARRAY = re.compile(r"\bthreadgroup\s+(\w+\s+\w+\s*\[[^;]*\])\s*;")
FORBIDDEN_WORDS = re.compile(r"\b(long\s+long|goto|new|delete|register|virtual|vertex|fragment)\b")
OPENCL_SPACES = {
    "device": "__global",
    "constant": "__constant",
    "threadgroup": "__local",
    "thread": "__private",
}
# Patterns for lines of clang's syntax tree. One at the top level starts with its branch.
TREE_RULES = {
    r"VarDecl .*'[^']*__generic[^']*[*&]": "a pointer or reference has no address space",
    r"(CStyle|CXX\w+)CastExpr .*'[^']*__generic[^']*\*": "a cast has no address space",
    r"^[|`]-VarDecl (?!.*__constant)": "a program-scope variable is not constant",
    r"^.+-VarDecl .* static\b": "a function has a static variable",
    r"(Decl|Expr|Literal|Operator) .*'(\w+ )*double\b": "Metal has no double",
}

ARGUMENTS = """
namespace fake {
struct memory {
    void *at;
    template <class T> operator T *() const { return static_cast<T *>(at); }
};
struct place {
    const unsigned *axes;
    operator unsigned() const { return axes[0]; }
    template <class T, class = decltype(T::z)> operator T() const {
        return {axes[0], axes[1], axes[2]};
    }
};
}
extern "C" {
void (*barrier_hook)();
__attribute__((visibility("hidden"))) void fake_barrier() { barrier_hook(); }
}
"""


def run(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def preprocess(compiler, language, source):
    return run([compiler, *language, "-E", "-nostdinc", f"-I{HERE}/msl", "-"], source)


def check_rules(clang, source):
    language = ["-xclcpp", "-cl-std=clc++1.0", "-cl-no-stdinc", "-target", "spir64"]
    text = ATTRIBUTE.sub("", preprocess(clang, language, source))
    if word := FORBIDDEN_WORDS.search(re.sub(r"(?m)^#.*", "", text)):
        sys.exit(f"error: Metal reserves '{word[0]}'")
    spaces = [f"-D{metal}={opencl}" for metal, opencl in OPENCL_SPACES.items()]
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump", "-fno-color-diagnostics", "-"]
    tree = run([clang, *language, *spaces, *dump], text)
    suspects = re.compile("VarDecl|__generic|double")
    for line in filter(suspects.search, tree.splitlines()):
        for pattern, rule in TREE_RULES.items():
            # The compiler's own copy constructors take references that have no name.
            if re.search(pattern, line) and not re.search(r"ParmVarDecl .*:\d+ (used )?'", line):
                sys.exit(f"error: {rule}: {line}")


def body_of(text, kernel):
    depth = 1
    for brace in re.compile("[{}]").finditer(text, kernel.end()):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[kernel.end() : brace.start()]
    return ""


def entry_for(text, kernel):
    """A compiled_kernel, whose function finds each argument as its attribute says."""
    arguments = []
    count = 0
    last_size = "0"
    parameters = re.sub(r"(?m)^#.*", "", kernel[2])
    for parameter in filter(str.strip, parameters.split(",")):
        attribute = ATTRIBUTE.search(parameter)
        if attribute and attribute[1] == "threadgroup":
            arguments.append("fake::memory{call->threadgroup_memory}")
        elif attribute and attribute[1] != "buffer":
            arguments.append(f"fake::place{{call->{attribute[1]}}}")
        else:
            index = int(attribute[2]) if attribute else count
            count = index + 1
            target = re.split("[*&]", parameter)[0]
            pointer = f"static_cast<{target} *>(call->buffer[{index}])"
            arguments.append(f"*{pointer}" if "&" in parameter else pointer)
            last_size = f"sizeof({target})"
    arrays = SHARED_ARRAY.findall(body_of(text, kernel))
    shared = " + ".join(["0", *(re.sub(r"(\w+)\s+\w+(.*)", r"sizeof(\1\2)", a) for a in arrays)])
    return (
        f'extern "C" const compiled_kernel kernel_{kernel[1]} = {{\n'
        f"    [](const invocation *call) {{ {kernel[1]}({', '.join(arguments)}); }},\n"
        f"    {count}, {last_size}, {shared}}};\n"
    )


def build(compiler, source, output):
    text = preprocess(compiler, ["-xc++"], source)
    entries = "".join(entry_for(text, kernel) for kernel in KERNEL.finditer(text))
    text = SHARED_ARRAY.sub(r"static __thread \1;", ATTRIBUTE.sub("", text))
    keywords = ["-Dkernel=static", "-Dconstant=const", "-Ddevice=", "-Dthread=", "-Dthreadgroup="]
    # Metal fuses multiplications and additions even with fast math off.
    options = ["-std=gnu++14", "-O2", "-march=native", "-ffp-contract=fast", "-fno-strict-aliasing"]
    module = ["-shared", "-fPIC", "-include", f"{HERE}/invocation.h", "-w", "-o", output]
    run([compiler, "-xc++", *keywords, *options, *module, "-"], text + ARGUMENTS + entries)


def main(source_path, output, compiler, clang=None):
    source = Path(source_path).read_text(errors="replace")
    if clang:
        check_rules(clang, source)
    build(compiler, source, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
