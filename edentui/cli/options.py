"""The values of options that several commands share."""

import math
from collections.abc import Iterable

from engine.decimals import time_grid
from engine.errors import InputError
from engine.files import placed


def parse_times(text: str, steady: bool = False) -> list[float]:
    """A list "0,1,5", or "START:STOP:STEP" with both ends included. Without a step, it is 1.

    With `steady`, a list may have inf for the steady state.
    """
    if steady and ":" not in text:
        return [math.inf if part.strip() == "inf" else _number(part, "--times") for part in text.split(",")]
    parts = [_number(part, "--times") for part in text.split(":" if ":" in text else ",")]
    if ":" not in text:
        return parts
    if len(parts) > 3 or parts[1] < parts[0] or (step := [*parts, 1.0][2]) <= 0:
        raise InputError(f"--times {text}: write START:STOP:STEP, with a positive step, as in 0:10:0.5.")
    with placed(f"--times {text}"):
        return time_grid(parts[0], parts[1], step)


def parse_assignments(texts: Iterable[str], option: str = "--set") -> dict[str, float]:
    """Each text is "k=2", or "k=2,m=3"."""
    values: dict[str, float] = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        name, _, value = (part.strip() for part in pair.rpartition("="))
        if not name:
            raise InputError(f"{option}: '{pair}' is not NAME=VALUE. Decimals take a point, as in k=0.5.")
        if name in values:
            raise InputError(f"{option}: '{name}' is given twice.")
        values[name] = _number(value, f"{option} {name}")
    return values


def split_formulas(text: str) -> list[str]:
    """At the commas outside brackets, so that max(A, B) stays whole."""
    formulas: list[str] = []
    depth = 0
    for part in text.split(","):
        formulas.append(f"{formulas.pop()},{part}" if depth > 0 else part)
        depth += part.count("(") - part.count(")")
    return [formula.strip() for formula in formulas if formula.strip()]


def _number(text: str, place: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: '{text}' is not a finite number.")
    return value
