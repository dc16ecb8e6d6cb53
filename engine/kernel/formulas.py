"""Formulas become instructions."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from engine.arrays import Floats
from engine.kernel import maths, single
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS, INTS, loop
from engine.kernel.host import LANES
from engine.kernel.listing import interleaved
from engine.kernel.memory import Buffer, buffer_at
from engine.kernel.values import (
    FLOAT,
    FLOAT32,
    INT,
    Type,
    Value,
    constant,
    intrinsic,
    lane_numbers,
    maximum,
    minimum,
    select,
)
from engine.model.expr import Expr, apply, symbol, where

_MOST_MULTIPLIED = 64  # whole powers up to this one are products
_STRANDS = 4  # vectors in flight, which registers can hold
_FROM_C = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh")
_COMPARISONS = {"lt": operator.lt, "le": operator.le, "eq": Value.equals}
_OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(maths, name) for name in ("exp", "log", "exp2", "log2", "sqrt", "log_ndtr")},
    **{name: partial(intrinsic, name) for name in ("floor", "ceil", "trunc")},
    **{name: partial(maths.library_function, name) for name in _FROM_C},
    "div": operator.truediv,
    "pow": maths.power,
    "gamma": partial(maths.library_function, "tgamma"),
    "min": lambda a, b: select(b.differs(b), b, minimum(a, b)),
    "max": lambda a, b: select(b.differs(b), b, maximum(a, b)),
}
_IN_SINGLE = {"exp2": single.exp2, "log2": single.log2, "exp": lambda x: single.exp2(x * (1 / math.log(2)))}
_ONLY_DOUBLE = (*_FROM_C, "log", "pow", "gamma", "log_ndtr")


def is_whole_power(node: Expr) -> bool:
    exponent = node.args[1]
    return exponent.is_number and exponent.value.is_integer() and abs(exponent.value) <= _MOST_MULTIPLIED


def digamma_series(x: Expr) -> Expr:
    """Digamma in elementary functions: reflection, ten steps of recurrence, and the asymptotic series."""
    reflected = apply("lt", x, 0)
    z = where(reflected, 1 - x, x)
    far = z + 10
    series = sum(c * far ** (-2 * k) for k, c in enumerate([1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132], 1))
    value = apply("log", far) - 0.5 / far - series - sum(1 / (z + k) for k in range(10))
    return where(reflected, value - math.pi / apply("tan", math.pi * x), value)


class Emitter:
    """Writes each node once. `given(node)` gives the value of every symbol, and of any node it likes."""

    def __init__(self, type: Type, given: Callable[[Expr], Value | None]) -> None:
        self._type, self._given = type, given
        self._values: dict[Expr, Value] = {}

    def __call__(self, root: Expr) -> Value:
        return self._raw(root).to(self._type)

    def overlap(self, nodes: Sequence[Expr]) -> None:
        """Writes the exponentials and logarithms among the nodes (in the order of `walk`) in groups."""
        depth: dict[Expr, int] = {}
        levels: dict[tuple[int, str], list[Expr]] = defaultdict(list)
        for node in nodes:
            is_long = node.op in ("exp", "log", "exp2", "log2") and node not in self._values
            depth[node] = is_long + max((depth.get(arg, 0) for arg in node.args), default=0)
            if is_long:
                levels[depth[node], node.op].append(node)
        for _, level in sorted(levels.items()):
            per_vector = 2 * LANES if self._type.kind == FLOAT32.kind else LANES
            groups = -(-len(level) * self._type.lanes // (_STRANDS * per_vector))
            for group in (level[k::groups] for k in range(groups)):
                for node in group:
                    self._raw(node.args[0])
                values = interleaved(partial(self._operate, node) for node in group)
                self._values.update(zip(group, values, strict=True))

    def _raw(self, root: Expr) -> Value:
        """Comparisons stay masks until something needs them as numbers."""
        stack = [(root, False)]
        while stack:
            node, ready = stack.pop()
            if ready:
                self._values[node] = self._operate(node)
            elif node not in self._values:
                known = constant(node.value, self._type) if node.is_number else self._given(node)
                if known is None:
                    stack += [(node, True), *((arg, False) for arg in reversed(node.args))]
                else:
                    self._values[node] = known
        return self._values[root]

    def _operate(self, node: Expr) -> Value:
        if node.op == "where":
            test, yes, no = node.args
            mask = self._values[test]
            return select(mask.differs(0.0) if mask.type.is_float else mask, self(yes), self(no))
        if node.op == "digamma":
            return self(digamma_series(node.args[0]))
        if node.op == "pow" and is_whole_power(node):
            return _whole_power(self(node.args[0]), int(node.args[1].value))
        operation, type = _COMPARISONS.get(node.op) or _OPERATIONS[node.op], self._type
        if type.kind == FLOAT32.kind and node.op in _ONLY_DOUBLE:
            return operation(*(self._values[arg].to(FLOAT * type.lanes) for arg in node.args)).to(type)
        if type.kind == FLOAT32.kind:
            operation = _IN_SINGLE.get(node.op, operation)
        return operation(*(self._values[arg].to(type) for arg in node.args))


def _whole_power(base: Value, exponent: int) -> Value:
    if exponent < 0:
        return 1.0 / _whole_power(base, -exponent)
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


@kernel(INT, INT, INTS, FLOATS, optimise=False)
def _map_formulas(
    formulas: list[Expr], symbols: list[Expr], rows: Value, width: Value, places: Buffer, out: Buffer
) -> None:
    """`places` has each input's address, and the bytes from one of its rows to the next."""
    with loop(rows) as row:
        inputs = {name: buffer_at(places[2 * k] + places[2 * k + 1] * row) for k, name in enumerate(symbols)}
        with loop(0, width, LANES) as first:
            inside = lane_numbers(LANES) < width - first
            emit = Emitter(FLOAT * LANES, lambda n: None if n.args else inputs[n].load(first, LANES, inside))
            for k, formula in enumerate(formulas):
                out.store((k * rows + row) * width + first, emit(formula), inside)


def _as_rows(array: Floats | float, shape: tuple[int, ...]) -> Floats:
    """Two dimensions with each row contiguous. Column slices and repeated rows are not copied."""
    full = np.asarray(array, np.float64)
    full = full if full.shape == shape else np.broadcast_to(full, shape)
    rows = full.reshape(math.prod(shape[:-1]), math.prod(shape[-1:]))
    return rows if rows.strides[1] == rows.itemsize else rows.copy()


def compile_elementwise(formulas: Sequence[Expr], names: Sequence[str]) -> Callable[..., Floats]:
    """A function of one array for each name, which broadcast to some shape. It gives [formula, *shape]."""
    compiled = _map_formulas.compile(list(formulas), [symbol(name) for name in names])

    def evaluate(*arrays: Floats | float) -> Floats:
        shape = np.broadcast_shapes(*map(np.shape, arrays))
        inputs = [_as_rows(array, shape) for array, _ in zip(arrays, names, strict=True)]
        places = np.array([(rows.ctypes.data, rows.strides[0]) for rows in inputs], np.int64)
        out = np.empty((len(formulas), *shape))
        compiled(math.prod(shape[:-1]), math.prod(shape[-1:]), places, out)
        return out

    return evaluate
