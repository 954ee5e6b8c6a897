"""What is loaded when, each in a new interpreter."""

import subprocess
import sys

import pytest

import svmcurves


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("--help", {"svmcurves._solver.builds", "sklearn", "matplotlib", "scipy"}),
        ("theory --alpha 1,2", {"svmcurves._solver.builds", "sklearn", "matplotlib", "pandas"}),
        pytest.param(
            "simulate --n-inputs 4 --alpha 1 --trials 2",
            {"dask", "distributed", "sklearn", "matplotlib"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_commands_load_only_what_they_need(line, absent):
    loaded = python(
        f"import sys; from svmcurves._cli import main; assert main({line.split()}) == 0; print(*sys.modules)"
    )
    assert not absent & set(loaded.split())


def test_public_names_load_on_first_use():
    code = "import sys, svmcurves; dir(svmcurves); print('numpy' in sys.modules, svmcurves.kernels.__name__)"
    assert python(code) == "False svmcurves.kernels"


def test_a_star_import_gives_the_classes_and_functions_but_no_module():
    names = {}
    exec("from svmcurves import *", names)
    modules = {"asymptotics", "kernels", "labels", "losses", "plot"}
    assert {"SVC", "Task", "forecast", "simulate"} <= names.keys()
    assert set(dir(svmcurves)) - names.keys() == modules | {"__version__"}
