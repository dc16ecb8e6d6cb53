"""libsbml's trees of MathML become formulas."""

import math
from collections.abc import Callable, Mapping

import libsbml

from engine.errors import InputError, nearest
from engine.model.expr import ONE, TIME, ZERO, Expr, number
from engine.model.functions import BUILT_IN, rate_of

Calls = Mapping[str, Callable[..., Expr]]

_CONSTANTS = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: number(6.02214179e23),  # the value that SBML fixes
    libsbml.AST_CONSTANT_E: number(math.e),
    libsbml.AST_CONSTANT_PI: number(math.pi),
    libsbml.AST_CONSTANT_TRUE: ONE,
    libsbml.AST_CONSTANT_FALSE: ZERO,
}
_OPERATORS = {
    getattr(libsbml, constant): function
    for name, function in {**BUILT_IN, "rate_of": rate_of}.items()
    for group in ("", "FUNCTION_", "LOGICAL_", "RELATIONAL_")
    if hasattr(libsbml, constant := f"AST_{group}{name.upper()}")
}


def convert(tree: libsbml.ASTNode, look_up: Callable[[str], Expr], calls: Calls) -> Expr:
    """Without recursion, since libsbml nests a long sum as deep as it is long."""
    nodes, stack = [], [tree]
    while stack:
        node = stack.pop()
        count = node.getNumChildren()
        nodes.append((node, count))
        stack.extend(node.getChild(k) for k in range(count))
    values: list[Expr] = []
    for node, count in reversed(nodes):
        first = len(values) - count
        values[first:] = [_convert_node(node, values[first:], look_up, calls)]
    return values[0]


def _convert_node(
    node: libsbml.ASTNode, arguments: list[Expr], look_up: Callable[[str], Expr], calls: Calls
) -> Expr:
    kind = node.getType()
    if kind == libsbml.AST_NAME:
        return look_up(node.getName())
    if kind in _CONSTANTS:
        return _CONSTANTS[kind]
    if kind == libsbml.AST_REAL_E:  # libsbml's own product of the two parts is off by a rounding
        digits, _, power = repr(node.getMantissa()).partition("e")
        return number(float(f"{digits}e{int(power or 0) + node.getExponent()}"))
    if node.isNumber():
        return number(node.getValue())
    name = node.getName() or node.getOperatorName() or "lambda"
    if kind == libsbml.AST_FUNCTION:
        if name not in calls:
            raise InputError(f"there is no function '{name}'.{nearest(name, [*calls, *BUILT_IN])}")
        return calls[name](*arguments)
    if kind == libsbml.AST_FUNCTION_DELAY:
        raise InputError("delay() is not supported")
    if kind not in _OPERATORS:
        raise InputError(f"the function '{name}' is not supported")
    if kind != libsbml.AST_FUNCTION_PIECEWISE and not node.hasCorrectNumberArguments():
        raise InputError(f"'{name}' cannot take {len(arguments)} arguments")
    try:
        return _OPERATORS[kind](*arguments)
    except TypeError:
        raise InputError(f"'{name}' cannot take {len(arguments)} arguments") from None
