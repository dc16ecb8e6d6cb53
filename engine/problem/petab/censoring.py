"""PEtab has no censored readings. pyPESTO marks them in two more columns of the measurement table."""

from typing import Any

from engine.problem.petab.rows import Row

_TYPE, _LIMIT = "measurementType", "censoringBounds"
_TYPES = {-1: "left-censored", 1: "right-censored"}
_SIDES = {name: side for side, name in _TYPES.items()}


def marks(side: int, limit: float) -> dict[str, Any]:
    return {_TYPE: _TYPES[side], _LIMIT: limit} if side else {}


def read_value(row: Row, column: str) -> tuple[float, int]:
    """The number in `column`, or the limit that is marked in its place; and its side, as in `Measured`."""
    kind = row.optional(_TYPE)
    if kind in ("interval-censored", "ordinal", "semiquantitative"):
        raise row.refusal(f"{kind} measurements are not supported.", _TYPE)
    side = _SIDES.get(kind, 0)
    return row.number(_LIMIT if side else column), side
