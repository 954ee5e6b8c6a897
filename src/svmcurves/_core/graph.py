"""An ONNX graph in double precision, built by running NumPy's arithmetic on tensors in place of arrays.

So the code that predicts also writes the graph. Every tensor of numbers has at least two axes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from svmcurves._core.errors import DataError
from svmcurves._core.types import Floats

Tensor = Any  # a `_Tensor`, which passes wherever an array of floats does
_OPSETS = {"": 18, "ai.onnx.ml": 3}  # of 2023, which all current runtimes have
_MOST_BYTES = 2e9  # protobuf's limit
_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "negative": "Neg",
    "absolute": "Abs", "sign": "Sign", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "sin": "Sin",
    "tanh": "Tanh", "maximum": "Max", "minimum": "Min", "matmul": "MatMul", "isnan": "IsNaN",
    "equal": "Equal", "less": "Less", "greater": "Greater", "greater_equal": "GreaterOrEqual",
    "bitwise_or": "Or", "where": "Where",
}  # fmt: skip


class Graph:
    def __init__(self) -> None:
        try:
            import onnx
        except ImportError:
            raise DataError("Exporting needs ONNX. Install svmcurves with its extra `onnx`.") from None
        self._onnx: Any = onnx
        self._numbers = count()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: dict[str, Any] = {}

    def input(self, name: str, dtype: type = float, width: int = 1) -> Tensor:
        self._inputs[name] = self._described(name, dtype, ["rows", width])
        return _Tensor(self, name)

    def constant(self, values: Any) -> Tensor:
        """Return the values with their own type and shape."""
        values = np.asarray(values)
        check_size(values.nbytes)
        tensor = self._new_tensor()
        self._constants.append(self._onnx.numpy_helper.from_array(values, tensor.name))
        return tensor

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        """Add an operator. Operands that are no tensors become doubles."""
        # With two axes, since onnxruntime folds a true scalar into a product in single precision.
        names = [
            (one if isinstance(one, _Tensor) else self.constant(np.array(one, float, ndmin=2))).name
            for one in operands
        ]
        result = self._new_tensor()
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result.name], **attributes))
        return result

    def each_row(self, function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Apply a function to one row at a time, where all at once would take too much memory."""
        outer, self._nodes = self._nodes, []
        row = self._new_tensor()
        result = function(row.reshape(1, -1)).reshape(-1)
        ends = ([self._described(one.name, float, [None])] for one in (row, result))
        body = self._onnx.helper.make_graph(self._nodes, "row", *ends)
        self._nodes = outer
        return self.node("Scan", rows, body=body, num_scan_inputs=1)

    def model(self, outputs: Mapping[str, tuple[Tensor, Any, Sequence[int]]]) -> Any:
        """Return the `onnx.ModelProto`. Each output has its tensor, its type, and the shape of one row."""
        helper = self._onnx.helper
        described = []
        for name, (tensor, dtype, shape) in outputs.items():
            while name in self._inputs:  # ONNX has one set of names for both
                name += "_"
            self._nodes.append(helper.make_node("Identity", [tensor.reshape(-1, *shape).name], [name]))
            described.append(self._described(name, dtype, ["rows", *shape]))
        check_size(sum(one.ByteSize() for one in self._constants))
        graph = helper.make_graph(self._nodes, "model", [*self._inputs.values()], described, self._constants)
        opsets = [helper.make_opsetid(*one) for one in _OPSETS.items()]
        return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="svmcurves")

    def type_code(self, dtype: Any) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype is str else dtype)))

    def _described(self, name: str, dtype: Any, shape: Sequence[Any]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self.type_code(dtype), shape)

    def _new_tensor(self) -> Tensor:
        return _Tensor(self, f"svmcurves:{next(self._numbers)}")


def check_size(size: float) -> None:
    if size > _MOST_BYTES:
        raise DataError("The model is too large for ONNX, whose files hold at most 2 GB.")


class _Tensor(NDArrayOperatorsMixin):
    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None) -> Tensor:
        result = self.__array_function__(ufunc, (), operands, {})
        if out is not None:
            out[0].name = result.name
        return result

    def __array_function__(self, function: Any, types: Any, operands: Any, keywords: Any) -> Tensor:
        name = function.__name__
        if name in _OPERATORS:
            return self.graph.node(_OPERATORS[name], *operands)
        if name in _COMPOSED:
            return _COMPOSED[name](*operands, **keywords)
        raise DataError(f"The model cannot be exported: ONNX has no {name} in double precision.")

    def astype(self, dtype: type) -> Tensor:
        return self.graph.node("Cast", self, to=self.graph.type_code(dtype))

    def reshape(self, *shape: int) -> Tensor:
        return self.graph.node("Reshape", self, self.graph.constant(np.array(shape, np.int64)))

    def take(self, places: Any, axis: int) -> Tensor:
        return self.graph.node("Gather", self, self.graph.constant(np.array(places, np.int64)), axis=axis)

    def look_up(self, table: Any) -> Tensor:
        """Return `table[place]` for each of this column's places."""
        return self.graph.node("Gather", self.graph.constant(table), self.astype(np.int64).reshape(-1))

    def sum(self, axis: int, keepdims: bool) -> Tensor:
        axes = self.graph.constant(np.array([axis], np.int64))
        return self.graph.node("ReduceSum", self, axes, keepdims=keepdims)

    def argmax(self, axis: int, keepdims: bool) -> Tensor:
        return self.graph.node("ArgMax", self, axis=axis, keepdims=keepdims).astype(float)

    def clip(self: Tensor, low: Any, high: Any) -> Tensor:
        """Keep NaN, as NumPy does. Runtimes differ on it in their own `Clip`."""
        return np.where(self < low, low, np.where(self > high, high, self))


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].graph.node("Concat", *parts, axis=1)


def _is_in(values: Tensor, codes: Sequence[float]) -> Tensor:
    return (values == np.array(codes)).astype(float).sum(axis=1, keepdims=True) > 0


def _interpolated(column: Tensor, knots: Floats, values: Floats) -> Tensor:
    """Unlike in NumPy, each knot may have a row of values."""
    values = values.reshape(len(knots), -1)
    ramps = ((column - knots[:-1]) / np.diff(knots)).clip(0, 1)
    return values[0] + ramps @ np.diff(values, axis=0)


_COMPOSED: dict[str, Callable[..., Tensor]] = {
    "boxcox1p": lambda x, power: np.where(power == 0, np.log(1 + x), ((1 + x) ** power - 1) / power),
    "clip": _Tensor.clip,
    "column_stack": _stacked,
    "cos": lambda angles: np.sin(angles + math.pi / 2),  # older runtimes lack it in double precision
    "interp": _interpolated,
    "isin": _is_in,
    "nan_to_num": lambda values: np.where(np.isnan(values), 0.0, values),
    "remainder": lambda values, divisor: values.graph.node("Mod", values, divisor, fmod=1),  # up to a period
    "square": lambda values: values * values,
}
