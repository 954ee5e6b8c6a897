"""Each page's examples run in order, in one empty folder. A comment above a block can excuse it.

A text block right below an example is its output. It must match to the digits shown. On another kind of
processor, only the words of a tuned model's output are compared.
"""

import doctest
import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import Mock

import matplotlib.pyplot as plt
import pytest
from threadpoolctl import threadpool_info

import svmcurves
from svmcurves._cli import main
from svmcurves._solver.builds import BUILD

ROOT = Path(__file__).parent.parent
QUICK_PAGES = ("from-svc", "own-kernel", "tuning")
LONG_DOCSTRINGS = ("best_C", "best_mapping")
BLOCK = re.compile(
    r"^(<!-- not run: .*? -->\n)?```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
NUMBER = re.compile(r"-?\d[\d,.]*(e[-+]\d+)?")
# The build of the core and the BLAS routines that printed the pages. Tuning magnifies the rounding of any
# others.
PRINTED_ON = "avx2", {"Haswell"}
MAIN_NAMES = [
    "Task",
    "Task.with_random_features",
    "labels.Argmax",
    "learning_curve",
    "samples_needed",
    "capacity",
    "best_C",
    "best_mapping",
    "simulate",
    "compare",
    "fit",
    "SVC",
    "SVR",
    "SVCCV",
    "SVRCV",
    "PolynomialSVC",
    "save_model",
    "read_table",
    "TablePreparer",
    "forecast",
    "kernels.Kernel",
    "losses.Loss",
]


def examples(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code, shown) for excuse, language, code, shown in found if not excuse]


PAGES = [page for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))] if examples(page)]


def printed_by(language, code, namespace):
    """What a terminal would show. Standard error is not told that it is one, so no progress bar is drawn."""
    screen = io.StringIO()
    terminal = Mock(wraps=screen, isatty=lambda: True, encoding="utf-8")
    with redirect_stdout(terminal), redirect_stderr(screen):
        if language == "python":
            exec(code, namespace)
        else:
            for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
                assert program == "svmcurves"
                assert main(arguments) == 0, screen.getvalue()
    return screen.getvalue()


def is_part_of(shown, printed):
    """Word for word and digit for digit. A page may wrap the lines, and leave out what it marks with "…"."""
    pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("…")))
    return bool(re.search(f" {pattern} ", f" {' '.join(printed.split())} ")) or not shown


def rounds_as_the_pages_did():
    routines = {pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"}
    return (BUILD, routines) == PRINTED_ON


@pytest.mark.parametrize(
    "page",
    [page if page.stem in QUICK_PAGES else pytest.param(page, marks=pytest.mark.slow) for page in PAGES],
    ids=lambda page: page.stem,
)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code, shown in examples(page):
        printed = printed_by(language, code, namespace)
        if re.search(r"--tune|CV\(|svmcurves.fit|columns_|apply", code) and not rounds_as_the_pages_did():
            shown, printed = NUMBER.sub("#", shown), NUMBER.sub("#", printed)
        assert is_part_of(shown, printed), f"The page shows:\n{shown}\nThe example prints:\n{printed}"
    plt.close("all")


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [("error\n 0.125 of", True), ("0.12… 9", True), ("0.12", False), ("0.126", False), ("9 … error", False)],
)
def test_a_wrong_digit_is_noticed(shown, is_right):
    assert is_part_of(shown, "an error 0.125 of 9") == is_right


def test_the_readme_and_the_tutorials_are_among_them():
    assert {"README", "student", "researcher", "analyst"} <= {page.stem for page in PAGES}


def test_the_citation_names_this_version():
    assert f"\nversion: {svmcurves.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow) if name in LONG_DOCSTRINGS else name for name in MAIN_NAMES],
)
def test_each_main_docstring_has_an_example_that_is_right(name, run):
    public = {one: getattr(svmcurves, one) for one in [*svmcurves.__all__, "kernels", "labels", "losses"]}
    example = doctest.DocTestParser().get_doctest(eval(name, public).__doc__, public, name, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, tried > 0) == (0, True)
