"""MathML's functions, and a model's own, in terms of the few operations of Expr."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise

from engine.errors import InputError
from engine.model.expr import ONE, ZERO, Expr, apply, number, substitute, symbol, where

RATE_PREFIX = "@rate:"


def rate_of(quantity: Expr) -> Expr:
    if quantity.is_number:
        return ZERO
    if quantity.args:
        raise InputError("rateOf takes a name, not a formula")
    return symbol(RATE_PREFIX + quantity.name)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Expr, ...]
    body: Expr
    differentiated: tuple[int, ...] = ()  # the parameters whose rateOf the body takes

    def __call__(self, *arguments: Expr) -> Expr:
        if len(arguments) != len(self.parameters):
            raise InputError(f"'{self.name}' takes {len(self.parameters)} arguments, not {len(arguments)}")
        values = dict(zip(self.parameters, arguments, strict=True))
        values |= {rate_of(self.parameters[k]): rate_of(arguments[k]) for k in self.differentiated}
        return substitute([self.body], values)[0]


def negation(value: Expr) -> Expr:
    return apply("eq", value, ZERO)


def truth(value: Expr) -> Expr:
    """1 or 0, also where a number is used as a condition."""
    is_choice = value.op == "where" and value.args[2] is ZERO and value.args[1].op in ("lt", "le", "eq")
    return value if is_choice or value.op in ("lt", "le", "eq") else negation(negation(value))


def _all(*tests: Expr) -> Expr:
    return reduce(lambda a, b: where(a, b, ZERO), map(truth, tests), ONE)


def _any(*tests: Expr) -> Expr:
    return reduce(lambda a, b: where(a, ONE, b), map(truth, tests), ZERO)


def _odd(*tests: Expr) -> Expr:
    return reduce(lambda a, b: where(a, negation(b), b), map(truth, tests), ZERO)


def _chain(op: str, swapped: bool = False) -> Callable[..., Expr]:
    return lambda *values: _all(*(apply(op, *(p[::-1] if swapped else p)) for p in pairwise(values)))


def _piecewise(*parts: Expr) -> Expr:
    result = parts[-1] if len(parts) % 2 else number(math.nan)
    for value, test in reversed(list(zip(parts[::2], parts[1::2], strict=False))):
        result = where(truth(test), value, result)
    return result


def _root(degree: Expr, value: Expr) -> Expr:
    if degree is number(2):
        return apply("sqrt", value)
    if degree.is_number and degree.value % 2 == 1:  # an odd root of a negative number is real
        size = apply("abs", value) ** (1 / degree)
        return where(apply("lt", value, ZERO), -size, size)
    return value ** (1 / degree)


def _logarithm(base: Expr, value: Expr) -> Expr:
    ratio = apply("log", value) / apply("log", base)
    if ratio.is_number and math.isfinite(ratio.value) and base ** round(ratio.value) is value:
        return number(round(ratio.value))
    return ratio


def _round(op: str, side: int, value: Expr) -> Expr:
    """ln 1000 / ln 10 is just under 3, so a logarithm is given the benefit of its rounding error."""
    is_logarithm = value.op == "div" and value.args[0].op == "log"
    return apply(op, value + side * 1e-13 if is_logarithm else value)


def _reciprocal(op: str) -> Callable[[Expr], Expr]:
    return lambda value: 1 / apply(op, value)


def _of_reciprocal(op: str) -> Callable[[Expr], Expr]:
    return lambda value: apply(op, 1 / value)


_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_RECIPROCALS = dict(zip(("csc", "sec", "cot", "csch", "sech", "coth"), _CIRCULAR, strict=True))

# By their names in MathML.
BUILT_IN: dict[str, Callable[..., Expr]] = {
    "plus": lambda *terms: reduce(operator.add, terms, ZERO),
    "times": lambda *factors: reduce(operator.mul, factors, ONE),
    "minus": lambda first, second=None: -first if second is None else first - second,
    "divide": operator.truediv,
    "power": operator.pow,
    "root": _root,
    "log": _logarithm,
    "ln": partial(apply, "log"),
    "floor": partial(_round, "floor", 1),
    "ceiling": partial(_round, "ceil", -1),
    "factorial": lambda value: apply("gamma", value + 1),
    "quotient": lambda a, b: apply("trunc", a / b),
    "rem": lambda a, b: a - b * apply("trunc", a / b),
    "min": lambda *values: reduce(partial(apply, "min"), values),
    "max": lambda *values: reduce(partial(apply, "max"), values),
    "piecewise": _piecewise,
    "and": _all,
    "or": _any,
    "xor": _odd,
    "not": negation,
    "implies": lambda a, b: _any(negation(a), b),
    "eq": _chain("eq"),
    "neq": lambda a, b: negation(apply("eq", a, b)),
    "lt": _chain("lt"),
    "leq": _chain("le"),
    "gt": _chain("lt", swapped=True),
    "geq": _chain("le", swapped=True),
    **{name: partial(apply, name) for name in ("abs", "exp", *_CIRCULAR)},
    **{f"arc{name}": partial(apply, f"a{name}") for name in _CIRCULAR},
    **{name: _reciprocal(op) for name, op in _RECIPROCALS.items()},
    **{f"arc{name}": _of_reciprocal(f"a{op}") for name, op in _RECIPROCALS.items()},
}
