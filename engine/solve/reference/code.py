"""Formulas as Python functions, for the reference solver. No text of a model goes into the code."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.model.expr import OPERATIONS, Expr, walk

BoundProgram = Callable[[Sequence[float]], Any]

_INLINE = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "neg": "-{0}",
    "lt": "one if {0} < {1} else zero",
    "le": "one if {0} <= {1} else zero",
    "eq": "one if {0} == {1} else zero",
    "where": "{1} if {0} else {2}",
    "min": "{0} if {0} < {1} or {0} != {0} else {1}",
    "max": "{0} if {0} > {1} or {0} != {0} else {1}",
}
_QUICK = {name: getattr(math, name, slow) for name, slow in OPERATIONS.items()} | {"abs": abs}
_QUICK |= {name: OPERATIONS[name] for name in ("floor", "ceil", "trunc")}  # math's give integers


class Program:
    """What depends only on `fixed` is computed by `bind`, and the rest from `varying` at each call."""

    def __init__(self, formulas: Sequence[Expr], fixed: Sequence[Expr], varying: Sequence[Expr]) -> None:
        names = {node: f"v{k}" for k, node in enumerate((*fixed, *varying))}
        once, each_call = [f"{_listed(fixed, names)} = fixed"], [f"{_listed(varying, names)} = varying"]
        changing = set(varying)
        self._numbers: list[float] = []
        for node in walk_down_to(set(names), formulas):
            names[node] = f"v{len(names)}"
            if node.is_number:
                value = f"numbers[{len(self._numbers)}]"
                self._numbers.append(node.value)
            else:
                template = _INLINE.get(node.op) or f"{node.op}({', '.join(['{}'] * len(node.args))})"
                value = template.format(*(names[arg] for arg in node.args))
            if not changing.isdisjoint(node.args):
                changing.add(node)
            (each_call if node in changing else once).append(f"{names[node]} = {value}")
        body = [*once, "def call(varying):", *(f" {line}" for line in each_call)]
        body += [f" return {_listed(formulas, names)}", "return call"]
        code = compile("\n ".join(["def bind(numbers, fixed):", *body]), "<formulas>", "exec")
        self._quick: dict[str, Any] = {**_QUICK, "one": 1.0, "zero": 0.0}
        self._exact: dict[str, Any] = {**OPERATIONS, "one": np.float64(1), "zero": np.float64(0)}
        exec(code, self._quick)
        exec(code, self._exact)

    def bind(self, fixed: Sequence[float]) -> BoundProgram:
        """Python's floats are quick, but raise where NumPy's give inf or NaN, so those stand behind."""
        exact = self._exact["bind"](np.array(self._numbers), np.array(fixed))
        try:
            quick = self._quick["bind"](self._numbers, fixed)
        except (ArithmeticError, ValueError):
            return lambda varying: exact(np.array(varying))

        def call(varying: Sequence[float]) -> list[float]:
            try:
                return quick(varying)
            except (ArithmeticError, ValueError):
                return exact(np.array(varying))

        return call


def _listed(nodes: Sequence[Expr], names: dict[Expr, str]) -> str:
    return f"[{', '.join(names[node] for node in nodes)}]"


def walk_down_to(given: set[Expr], roots: Sequence[Expr]) -> list[Expr]:
    """The nodes needed to compute the roots from the given ones, each after its arguments."""
    order, needed = walk(roots), set(roots)
    for node in reversed(order):
        if node in needed and node not in given:
            needed.update(node.args)
    return [node for node in order if node in needed and node not in given]
