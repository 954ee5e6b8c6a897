"""The public interface as lines of text. `python -m tests.interface` writes its snapshot."""

import contextlib
import dataclasses
import inspect
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import svmcurves
from svmcurves import Task, asymptotics, kernels, labels, losses, plot
from svmcurves._cli import app, main

RECORD = Path(__file__).parent / "data" / "interface.txt"
COMMAND_LINES = {
    "theory": "--alpha 1",
    "samples-needed": "--error 0.2",
    "best C": "--theory-kind gaussian --alpha 4 --label-flip 0.1",
    "best mapping": "--theory-kind gaussian --alpha 2",
    "simulate": "--n-inputs 5 --alpha 2 --trials 2 --theory",
    "sweeps": "trials.db",
    "scaling": "4,6 --alpha 4 --trials 5",
    "fit": "table.csv --model table.model --no-tune --cv 2",
    "fit --tune": "table.csv",
    "fit --regression": "table.csv --label a --model numbers.model",
    "predict": "table.model table.csv",
    "predict numbers.model": "table.csv",
    "terms": "table.model",
    "forecast": "table.csv --sizes 200",
}


def signature_lines(name, function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    required = [one.name for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD]
    yield f"{name} requires ({', '.join(required)})"
    for place, one in enumerate(parameters):
        how = f"argument {place}" if one.kind == one.POSITIONAL_OR_KEYWORD else one.kind.description
        yield f"{name} {how}: {one.name}" + ("" if one.default is one.empty else f" = {one.default!r}")


def is_ours(cls):
    return cls.__module__.startswith("svmcurves")


def python_lines():
    for module in (svmcurves, asymptotics, kernels, labels, losses, plot):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}".removeprefix("svmcurves."), getattr(module, short)
            is_only_called = module in (kernels, labels, losses)  # their methods are not public
            if is_only_called or not inspect.isclass(value):
                yield from signature_lines(name, value)
                continue
            if issubclass(value, Exception):
                yield from (f"{name} derives from {base.__name__}" for base in value.__bases__)
            elif dataclasses.is_dataclass(value):
                yield from (f"{name}.{one.name}" for one in dataclasses.fields(value) if one.name[0] != "_")
            else:
                yield from signature_lines(name, value)
            for member in {name for base in value.__mro__ if is_ours(base) for name in vars(base)}:
                method = getattr(value, member, None)
                # scikit-learn generates the set_*_request methods.
                if member[0] != "_" and callable(method) and not member.endswith("_request"):
                    yield from signature_lines(f"{name}.{member}", method)


def column_lines(X, y):
    task = Task.polynomial(5)
    real, ridge = task.with_labels(labels.Real(0.1)), {"learner": "square", "C": 1}
    sweep = svmcurves.simulate(task, 2, trials=2, store="trials.db")
    scaling = svmcurves.finite_size_scaling(task, [4, 6], alpha=4, trials=5)
    forecast = svmcurves.forecast(X, y, [200])
    results = {
        "LearningCurve.to_frame": svmcurves.learning_curve(task, 1).to_frame(),
        "LearningCurve.to_frame, real labels": svmcurves.learning_curve(real, 1, **ridge).to_frame(),
        "compare, real labels": svmcurves.compare(real, 2, trials=2, **ridge),
        "Sweep.to_frame": sweep.to_frame(),
        "Sweep.summary": sweep.summary(),
        "compare": svmcurves.compare(task, 2, trials=2),
        "list_sweeps": svmcurves.list_sweeps("trials.db"),
        "Scaling.to_frame": scaling.to_frame(),
        "Scaling.summary": scaling.summary(),
        "Forecast.to_frame": forecast.to_frame(),
        "Forecast.measured": forecast.measured(),
        "compare_kernels": svmcurves.compare_kernels(X, y),
        "asymptotics.small_alpha_laws": asymptotics.small_alpha_laws(task, 0.01),
    }
    for name, table in results.items():
        yield from (f"{name} column: {column}" for column in table)
    for model in (
        svmcurves.PolynomialSVC().fit(X, y),
        svmcurves.SVC(kernel="linear").fit(X, y),
        svmcurves.SVR(kernel="linear").fit(X, y),
        svmcurves.SVCCV(kernel="linear").fit(X, y),
        svmcurves.SVRCV(kernel="linear").fit(X, y),
    ):
        fitted = (name for name in dir(model) if name[-1] == "_" != name[0] and hasattr(model, name))
        yield from (f"{type(model).__name__}.{name}" for name in fitted)


def command_lines():
    for command in (name for name in app if not name.startswith("-")):
        collection = app[command].assemble_argument_collection(default_parameter=app.default_parameter)
        arguments = [one for one in collection if one.show]
        required = [one.name for one in arguments if one.required]
        yield f"svmcurves {command} requires ({', '.join(required)})"
        for one in arguments:
            default = one.field_info.default
            shown = "" if one.required else f" = {str(default) if isinstance(default, Path) else default!r}"
            yield from (f"svmcurves {command} {name}{shown}" for name in one.names)
    for command, arguments in COMMAND_LINES.items():
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
            main(f"{command} {arguments} --json".split())
        result = json.loads(out.getvalue())
        if isinstance(result, dict):
            yield from (f"svmcurves {command} JSON key: {key}" for key in result)
            result = result["rows"]
        yield from (f"svmcurves {command} column: {column}" for column in result[0])


def current():
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((60, 2)), columns=["a", "b"])
    y = (X["a"] > np.sin(9 * X["b"])).to_numpy()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        X.assign(label=y).to_csv("table.csv", index=False)
        return {*python_lines(), *column_lines(X, y), *command_lines()}


def snapshot():
    return "\n".join(sorted(current())) + "\n"


if __name__ == "__main__":
    RECORD.write_text(snapshot(), encoding="utf-8")
