"""Formulas as a shared graph: equal formulas are one object, so common parts are computed once.

A truth value is the number 1 or 0. Nothing is rearranged, and a symbol is only ever a name.
"""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "lt": lambda a, b: np.less(a, b) * 1.0,
    "le": lambda a, b: np.less_equal(a, b) * 1.0,
    "eq": lambda a, b: np.equal(a, b) * 1.0,
    "where": lambda test, yes, no: np.where(test != 0, yes, no),
    "gamma": special.gamma,
    "digamma": special.digamma,
    "log_ndtr": special.log_ndtr,
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "abs", "floor", "ceil", "trunc")},
    **{name: getattr(np, name) for name in ("exp2", "log2")},  # only for powers in kernels: to about 1e-11
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
}
# Python's own are several times as quick on plain numbers, and give the same.
_NEVER_RAISING = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")}


class Expr:
    """A number (`op` "number"), a symbol (`op` "symbol"), or one of OPERATIONS on `args`."""

    __slots__ = ("__weakref__", "args", "name", "op", "value")
    op: str
    args: tuple[Expr, ...]
    name: str
    value: float

    def __add__(self, other: Expr | float) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Expr | float) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Expr | float) -> Expr:
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: Expr | float) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return apply("div", other, self)

    def __pow__(self, other: Expr | float) -> Expr:
        return apply("pow", self, other)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    @property
    def is_number(self) -> bool:
        return self.op == "number"

    def __repr__(self) -> str:
        if self.args:
            return f"{self.op}({', '.join(map(repr, self.args))})"
        return repr(self.value) if self.is_number else self.name

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, because a long sum is deeper than the recursion limit.
        return _unflatten, (flatten([self]),)


FlatNode = tuple[str, str, float, tuple[int, ...]]
_known: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()
_known_lock = threading.Lock()


def _node(op: str, name: str = "", value: float = 0.0, args: tuple[Expr, ...] = ()) -> Expr:
    key = (op, args) if args else (op, name, value.hex())
    if (node := _known.get(key)) is not None:
        return node
    with _known_lock:
        node = _known.get(key)
        if node is None:
            node = _known[key] = Expr()
            node.op, node.name, node.value, node.args = op, name, value, args
    return node


def number(value: float) -> Expr:
    return _node("number", value=float(value) + 0.0)


def symbol(name: str) -> Expr:
    return _node("symbol", name)


ZERO, ONE = number(0), number(1)
TIME = symbol("@time")  # "@" starts the engine's own symbols; no model can use it


def apply(op: str, *operands: Expr | float) -> Expr:
    """One operation, with numbers folded and zeros and ones dropped."""
    args = tuple([a if isinstance(a, Expr) else number(a) for a in operands])
    if args[0].op == "number" and {a.op for a in args} == {"number"}:
        if op in _NEVER_RAISING:
            return number(_NEVER_RAISING[op](*[a.value for a in args]))
        with np.errstate(all="ignore"):
            return number(OPERATIONS[op](*(a.value for a in args)))
    return _shortcut(op, args) or _node(op, args=args)


def _shortcut(op: str, args: tuple[Expr, ...]) -> Expr | None:
    first, last = args[0], args[-1]
    if (op in ("add", "sub") and last is ZERO) or (op in ("mul", "div", "pow") and last is ONE):
        return first
    if (op == "add" and first is ZERO) or (op == "mul" and first is ONE):
        return last
    if (op in ("mul", "div") and first is ZERO) or (op == "mul" and last is ZERO):
        return ZERO
    if op == "sub" and first is ZERO:
        return -last
    if op == "neg" and first.op == "neg":
        return first.args[0]
    if op == "pow" and last is ZERO:
        return ONE
    if op == "where" and (first.is_number or args[1] is last):
        return last if first is ZERO else args[1]
    return None


def where(test: Expr, yes: Expr | float, no: Expr | float) -> Expr:
    return apply("where", test, yes, no)


def walk(roots: Iterable[Expr]) -> list[Expr]:
    """Every node under the roots, once, and after its arguments."""
    order: dict[Expr, None] = {}
    stack = list(roots)[::-1]
    while stack:
        for arg in stack[-1].args:
            if arg not in order:
                stack.append(arg)
                break
        else:
            order[stack.pop()] = None
    return list(order)


def symbols_in(roots: Iterable[Expr]) -> list[str]:
    return [node.name for node in walk(roots) if node.op == "symbol"]


def rebuilt(node: Expr, args: Sequence[Expr]) -> Expr:
    """The node's operation on these arguments; the node itself if they are its own."""
    return node if tuple(args) == node.args else apply(node.op, *args)


def substitute(roots: Iterable[Expr], replacements: Mapping[Expr, Expr]) -> list[Expr]:
    """The roots with nodes replaced, all at once."""
    roots = list(roots)
    new: dict[Expr, Expr] = {}
    for node in walk(roots):
        if node in replacements:
            new[node] = replacements[node]
        else:
            new[node] = rebuilt(node, [new[arg] for arg in node.args])
    return [new[root] for root in roots]


def evaluate(roots: Iterable[Expr], values: Mapping[str, Any]) -> list[Any]:
    """The roots' values, for symbols given as numbers or as arrays that broadcast."""
    roots = list(roots)
    result: dict[Expr, Any] = {}
    with np.errstate(all="ignore"):
        for node in walk(roots):
            if node.args:
                result[node] = OPERATIONS[node.op](*(result[arg] for arg in node.args))
            else:
                result[node] = node.value if node.is_number else values[node.name]
    return [result[root] for root in roots]


def flatten(roots: Iterable[Expr]) -> list[FlatNode]:
    """The graph as plain data, in the order of `walk`."""
    position = {node: index for index, node in enumerate(walk(roots))}
    return [(n.op, n.name, n.value, tuple(position[arg] for arg in n.args)) for n in position]


def _unflatten(flat: list[FlatNode]) -> Expr:
    nodes: list[Expr] = []
    for op, name, value, args in flat:
        nodes.append(_node(op, name, value, tuple(nodes[index] for index in args)))
    return nodes[-1]
