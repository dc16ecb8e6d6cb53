"""Checks settings as they come from a command line, a dashboard or a script."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

from engine import limits
from engine.errors import InputError, nearest
from engine.record.settings import POLICIES, RECOMMENDATIONS, REWARDS, TREE_POLICIES, Settings

NAMES = tuple(field.name for field in fields(Settings))
CHOICES = {"policy": POLICIES, "reward": REWARDS, "tree_policy": TREE_POLICIES, "recommend": RECOMMENDATIONS}
_WHOLE_RANGES = {
    "seed": (0, 2**128),
    "workers": (1, limits.WORKERS),
    "horizon": (1, limits.HORIZON),
    "walks": (1, limits.WALKS),
    "version_space": (2, limits.MEMBERS),
    "batch": (1, limits.BATCH),
}
_LOWER_BOUNDS = {"step_budget": 0, "threshold": 1}
_OPTIONAL = ("walks", "version_space", "step_budget")
_SWITCH = dict.fromkeys(("on", "true", "yes", "1"), True) | dict.fromkeys(("off", "false", "no", "0"), False)


def check_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """The values under their proper names. Each may be given as it is typed."""
    checked = {}
    for key, value in given.items():
        name = key.strip().lower().replace("-", "_")
        if name == "budget":
            raise InputError("The budget is not a setting. Change it with `eden budget`.")
        if name not in NAMES:
            raise InputError(
                f"There is no setting '{key}'.{nearest(name, NAMES)} There are: {', '.join(NAMES)}."
            )
        checked[name] = _check(name, value)
    return checked


def _check(name: str, value: Any) -> Any:
    text = str(value).strip().lower()
    if name in _OPTIONAL and text in ("auto", "none"):
        return None
    found: Any
    if name == "approve":
        wanted, found = "on or off", _SWITCH.get(text)
    elif name in CHOICES:
        wanted, found = f"one of {', '.join(CHOICES[name])}", text if text in CHOICES[name] else None
    elif name == "least_gain":
        wanted, number = "a share from 0 to under 1, such as 0.005", _number(text)
        found = float(number) if 0 <= number < 1 else None
    elif name in _WHOLE_RANGES:
        low, high = _WHOLE_RANGES[name]
        wanted = f"a whole number from {low}" + ("" if name == "seed" else f" to {high:,}")
        number = _number(text)
        found = int(number) if low <= number <= high and number == int(number) else None
    else:
        wanted, number = f"a number above {_LOWER_BOUNDS[name]}", _number(text)
        found = float(number) if _LOWER_BOUNDS[name] < number < 1e300 else None
    if found is None:
        raise InputError(f"{name} must be {wanted}{', or auto' if name in _OPTIONAL else ''}, not '{value}'.")
    return found


def _number(text: str) -> float:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return math.nan


def check_amount(what: str, amount: float | str) -> float:
    """It may be given as it is typed."""
    if not 0 <= (number := _number(str(amount))) < 1e300:
        raise InputError(
            f"The {what} must be a plain number from 0 up, such as 1250 or 12.5, not '{amount}'."
        )
    return float(number)
