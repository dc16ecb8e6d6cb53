"""Formulas as text that PEtab reads back, and that libsbml reads the same way."""

import math

from engine.decimals import format_number
from engine.errors import InputError
from engine.model.expr import TIME, Expr, walk
from engine.problem.petab.formulas import FUNCTIONS

RESERVED = frozenset({"true", "false", "inf", "nan", "time", *FUNCTIONS})

_TEST, _SUM, _PRODUCT, _POWER, _ATOM = range(5)  # how tightly a piece of text binds
_INFIX = {
    **{"add": (" + ", _SUM), "sub": (" - ", _SUM), "mul": (" * ", _PRODUCT), "div": (" / ", _PRODUCT)},
    **{"pow": ("^", _POWER), "lt": (" < ", _TEST), "le": (" <= ", _TEST), "eq": (" == ", _TEST)},
}
_Piece = tuple[str, int]


def formula_text(formula: Expr, as_test: bool = False) -> str:
    pieces: dict[Expr, _Piece] = {}
    for node in walk([formula]):
        pieces[node] = _piece(node, [pieces[arg] for arg in node.args])
    return _test(pieces[formula]) if as_test else _value(pieces[formula], _SUM)


def _piece(node: Expr, args: list[_Piece]) -> _Piece:
    if node.is_number:
        if math.isnan(node.value):
            raise InputError("PEtab's formulas cannot hold NaN, or a piecewise with no last alternative.")
        return format_number(node.value), _SUM if node.value < 0 else _ATOM
    if node.op == "symbol":
        return _name(node), _ATOM
    if node.op in _INFIX:
        sign, level = _INFIX[node.op]
        left = _value(args[0], _ATOM if level == _POWER else level)
        return f"{left}{sign}{_value(args[1], level + 1)}", level
    if node.op == "neg":
        return f"-{_value(args[0], _ATOM)}", _SUM
    if node.op == "where":
        test, yes, no = args
        return f"piecewise({_value(yes, _SUM)}, {_test(test)}, {_value(no, _SUM)})", _ATOM
    return f"{_function(node.op)}({', '.join(_value(arg, _SUM) for arg in args)})", _ATOM


def _test(piece: _Piece) -> str:
    return piece[0] if piece[1] == _TEST else f"{piece[0]} != 0"


def _value(piece: _Piece, level: int) -> str:
    """The piece as a number, in brackets if it binds less tightly than `level`."""
    text, own = piece
    if own == _TEST:  # allowed by the standard, but not by its library
        return f"piecewise(1, {text}, 0)"
    return text if own >= level else f"({text})"


def _name(node: Expr) -> str:
    if node is TIME:
        return "time"
    if node.name.startswith("@"):
        raise InputError("PEtab's formulas cannot hold rateOf.")
    return node.name


def _function(op: str) -> str:
    for name in ("ln" if op == "log" else op, f"arc{op[1:]}" if op.startswith("a") else op):
        if name in FUNCTIONS:
            return name
    raise InputError(f"PEtab's formulas have no function '{op}'.")
