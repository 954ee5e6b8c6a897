"""Build the compiled core with Cython and PyPI's zig, so that the machine needs no compiler of its own.

Hatchling calls this for a wheel or an editable install. After an edit, `python hatch_build.py` rebuilds in
place. SVMCURVES_TARGET names another of the `TARGETS`, and SVMCURVES_PYTHON then a folder with that
platform's Python.
"""

import ast
import hashlib
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from graphlib import TopologicalSorter
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOLVER = Path(__file__).parent / "src/svmcurves/_solver"
SOURCES = SOLVER / "native"
# Each wheel's platform tag, and zig's target. Without one, zig would compile for this very machine.
TARGETS = {
    "manylinux_2_17_x86_64": "x86_64-linux-gnu.2.17",
    "manylinux_2_17_aarch64": "aarch64-linux-gnu.2.17",
    "musllinux_1_2_x86_64": "x86_64-linux-musl",
    "musllinux_1_2_aarch64": "aarch64-linux-musl",
    "macosx_11_0_x86_64": "x86_64-macos.11.0",
    "macosx_11_0_arm64": "aarch64-macos.11.0",
    "win_amd64": "x86_64-windows-gnu",
    "win_arm64": "aarch64-windows-gnu",
}
WIDER_BUILDS = {"avx2": ["-mcpu=x86_64_v3"], "avx512": ["-mcpu=x86_64_v4", "-mprefer-vector-width=512"]}
FLAGS = ["-c", "-O3", "-g0", "-DNDEBUG", "-DPy_LIMITED_API=0x030B0000", "-fvisibility=hidden", "-w"]
# Sums keep their order, and a product is fused with a sum only within one expression. Never -ffast-math.
ARITHMETIC = ["-fno-math-errno", "-fno-trapping-math", "-ffp-contract=on"]
C_TYPES = {"int": "Index", "bool": "cython.bint", "float": "cython.double", "Any": "object"}
ORDERS = {"min": ast.Lt(), "max": ast.Gt()}
CASTS = {"int", "float", "Single", "Bits", "Hash"}


class Translator(ast.NodeTransformer):
    """Turns one file of native/ into Cython's pure-Python mode, by the rules in CONTRIBUTING.md."""

    def __init__(self, constants: dict, raising: set) -> None:
        self.constants = constants
        self.raising = raising
        self.is_void = False

    def visit_Module(self, node):
        for statement in node.body:
            if isinstance(statement, ast.Assign):
                self.constants[statement.targets[0].id] = eval(
                    ast.unparse(statement.value), dict(self.constants)
                )
        node.body = [one for one in node.body if isinstance(one, ast.ClassDef | ast.FunctionDef)]
        return self.generic_visit(node)

    def visit_ClassDef(self, node):
        node.decorator_list = parsed("cython.final", "cython.cclass")
        return self.generic_visit(node)

    def visit_FunctionDef(self, node):
        is_python = bool(node.decorator_list) or node.name == "__init__"
        raises = node.name in self.raising
        returns_nothing = ast.unparse(node.returns) == "None"
        self.is_void = returns_nothing and raises and not is_python
        if is_python:
            node.decorator_list, node.returns = [], None
        else:
            failure = "cython.exceptval(-1)" if raises else "cython.exceptval(check=False)"
            node.decorator_list = parsed("cython.cfunc", "cython.inline", "cython.nogil", failure)
            (node.returns,) = (
                parsed("int" if raises else "cython.void") if returns_nothing else [node.returns]
            )
            node.returns = c_type(node.returns)
        for argument in node.args.args:
            argument.annotation = argument.annotation and c_type(argument.annotation)
        node.body = list(map(self.visit, node.body))
        return node

    def visit_AnnAssign(self, node):
        node.annotation = c_type(node.annotation)
        node.value = node.value and self.visit(node.value)
        return node

    def visit_AugAssign(self, node):
        """Cython would hold a reference to the target's owner, which needs the GIL."""
        (before,) = parsed(ast.unparse(node.target))
        return self.visit(ast.Assign([node.target], ast.BinOp(before, node.op, node.value)))

    def visit_Return(self, node):
        return ast.Return(ast.Constant(0)) if self.is_void else self.generic_visit(node)

    def visit_Name(self, node):
        return parsed(repr(self.constants[node.id]))[0] if node.id in self.constants else node

    def visit_BinOp(self, node):
        """In C, 1 / 2 would be 0."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and isinstance(node.right, ast.Constant):
            node.right = ast.Constant(float(node.right.value))
        return node

    def visit_Subscript(self, node):
        self.generic_visit(node)
        return (
            ast.BinOp(node.value, ast.Add(), node.slice.lower) if isinstance(node.slice, ast.Slice) else node
        )

    def visit_Call(self, node):
        self.generic_visit(node)
        name = getattr(node.func, "id", None)
        if name in CASTS:
            return cast(name, *node.args)
        # Cython takes what a builtin returns for a Python object. So an argument must have no side effect.
        if name == "abs":
            return ast.Call(*parsed("fabs"), node.args, [])
        if name in ORDERS:
            return reduce(lambda a, b: ast.IfExp(ast.Compare(b, [ORDERS[name]], [a]), b, a), node.args)
        return node

    def visit_Compare(self, node):
        return cast("bool", self.generic_visit(node))


def cast(name: str, value):
    return ast.Call(*parsed("cython.cast"), [c_type(ast.Name(name)), value], [])


def parsed(*expressions: str) -> list:
    return [ast.parse(expression, mode="eval").body for expression in expressions]


def c_type(annotation):
    for node in ast.walk(annotation):
        if isinstance(node, ast.Name):
            node.id = C_TYPES.get(node.id, node.id)
    return parsed(annotation.value)[0] if isinstance(annotation, ast.Constant) else annotation


def raising_functions(trees) -> set:
    """Those that call Python, and their callers.

    Any other is declared to raise nothing, so it needs no GIL.
    """
    functions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    raising = {"gil"}
    for _ in functions:
        names = (
            {getattr(node, "attr", getattr(node, "id", None)) for node in ast.walk(one)} for one in functions
        )
        callers = {one.name for one, used in zip(functions, names, strict=True) if used & raising}
        if callers <= raising:
            break
        raising |= callers
    return raising


def translated() -> str:
    """One unit of compilation, so that small functions inline across files."""
    trees = {path.stem: ast.parse(path.read_text("utf-8")) for path in sorted(SOURCES.glob("[a-z]*.py"))}
    imports = {
        name: [
            one.module.split(".")[-1]
            for one in tree.body
            if isinstance(one, ast.ImportFrom) and "native" in one.module
        ]
        for name, tree in trees.items()
    }
    del trees["prelude"], trees["entries"]
    translator = Translator({"ABSENT": -1}, raising_functions(trees.values()))
    order = (name for name in TopologicalSorter(imports).static_order() if name in trees)
    parts = (ast.unparse(ast.fix_missing_locations(translator.visit(trees[name]))) for name in order)
    return "\n\n".join([(SOURCES / "prelude.pyx").read_text("utf-8"), *parts]) + "\n"


def own_tag() -> str:
    is_arm = any(word in sysconfig.get_platform() for word in ("arm64", "aarch64"))
    if sys.platform == "darwin":  # a universal Python runs as the machine that it reports
        return f"macosx_11_0_{platform.machine()}"
    if sys.platform == "win32":
        return "win_arm64" if is_arm else sysconfig.get_platform().replace("-", "_")
    family = "manylinux_2_17" if platform.libc_ver()[0] == "glibc" else "musllinux_1_2"
    return f"{family}_{platform.machine()}" if sys.platform == "linux" else sysconfig.get_platform()


def platform_flags(tag: str) -> tuple[list, list]:
    """For compiling, where Python's headers are. For linking, how a module finds Python's functions."""
    if tag not in TARGETS:
        sys.exit(f"svmcurves builds for {', '.join(TARGETS)}, and not for {tag}.")
    other = os.environ.get("SVMCURVES_PYTHON")
    found = (
        sorted(Path(other).glob("include/**/Python.h"))
        if other
        else [Path(sysconfig.get_path("include"), "Python.h")]
    )
    if not (found and found[0].exists()):
        sys.exit(
            "Python's headers are missing. Install a wheel, or the system's package python3-dev (or "
            "python3-devel)."
        )
    compiling = ["-target", TARGETS[tag], "-I", found[0].parent, "-I", SOURCES]
    # Zig builds its run-time libraries for the processor that it links for, which takes minutes for Windows.
    linking = ["-target", TARGETS[tag], "-mcpu=baseline", "-shared", "-O3", "-s"]
    if tag.startswith("win"):
        return [*compiling, "-DMS_WIN64"], [*linking, Path(other or sys.base_prefix, "libs", "python3.lib")]
    return [*compiling, "-fPIC"], [*linking, *(["-undefined", "dynamic_lookup"] * tag.startswith("macos"))]


def run(*arguments) -> None:
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode or "performance hint" in done.stderr:  # such as a call that would take the GIL
        sys.exit(f"Building the compiled core failed:\n{done.stdout}{done.stderr}")


def build(tag: str, folder: Path) -> list:
    """Return the modules: one translation to C, compiled once for each kind of processor."""
    compiling, linking = platform_flags(tag)
    builds = {"baseline": ["-mcpu=baseline"]} | (WIDER_BUILDS if TARGETS[tag].startswith("x86_64") else {})
    modules = [folder / f"_{name}{'.pyd' if tag.startswith('win') else '.abi3.so'}" for name in builds]
    stamp = folder / "built.sha256"
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.*")))).hexdigest()
    recipe = hashlib.sha256(Path(__file__).read_bytes() + tag.encode()).hexdigest()
    if all(path.exists() for path in (stamp, *modules)) and stamp.read_text().split() == [digest, recipe]:
        return modules
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        source = Path(scratch, "core.pyx")
        source.write_text(translated(), "utf-8")
        run("cython", "--module-name", "svmcurves._solver._native", source)

        def compile_for(name: str, module: Path) -> None:
            unit = Path(scratch, f"{name}.o")
            own = [*builds[name], f"-DPyInit__native=PyInit__{name}", "-o", unit]
            run("ziglang", "cc", source.with_suffix(".c"), *FLAGS, *ARITHMETIC, *compiling, *own)
            run("ziglang", "cc", unit, *linking, "-o", Path(scratch, module.name))
            module.unlink(missing_ok=True)  # a running program keeps the one that it has loaded
            module.write_bytes(Path(scratch, module.name).read_bytes())

        list(pool.map(compile_for, builds, modules))
    stamp.write_text(f"{digest} {recipe}\n")
    return modules


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        tag = os.environ.get("SVMCURVES_TARGET") or own_tag()
        build_data |= {"pure_python": False, "tag": f"cp311-abi3-{tag}"}
        if version == "editable":
            build(tag, SOLVER)
            return
        self.scratch = tempfile.TemporaryDirectory()
        for module in build(tag, Path(self.scratch.name)):
            build_data["force_include"][str(module)] = f"svmcurves/_solver/{module.name}"


if __name__ == "__main__":
    build(own_tag(), SOLVER)
