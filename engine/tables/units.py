"""Units, and converting between them. Pint takes a third of a second to start, so it waits until needed."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.errors import InputError

SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400, "week": 604800}
_SPELLINGS = {
    "ms": "ms msec millisecond milliseconds",
    "s": "s sec secs second seconds sek sekunde sekunden seconde secondes segundo segundos secondi 秒",
    "min": "min mins minute minutes minuten minuto minutos minuti mn мин 分 分钟",
    "h": "h hr hrs hour hours stunde stunden heure heures hora horas uur ч 小时",
    "d": "d day days tag tage jour jours dia dias día días giorno giorni dag dagen 天",
    "week": "week weeks wk wks woche wochen semaine semaines semana semanas",
}
TIME_WORDS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}

_BASE = r"(?:[fpnuµμmcdk]|mc)?(?:M|mol|g|[lL]|I?U)|cells?|(?i:cfu|r[fl]u|a\.? ?u\.?|copies|counts)|%|°[CF]"
_LAB_UNIT = re.compile(rf"(?:{_BASE})(?: ?/ ?(?:{_BASE}|s|min|h))*")
# Pint would work out 9**9**9, so an exponent is one digit and nothing is raised twice.
_HARMLESS = re.compile(r"(?:[^\W_]|[ /().%°·⁻-]|\*(?!\*)|(?:\^|\*\*)-?\d(?![\d ).]*[\d^*⁻⁰¹²³⁴-⁹]))+")
_LONGEST = 40
_DIGITS = 12  # a conversion is rounded to these, so that 30 min is 0.5 h to the last bit


def time_unit(text: str) -> str | None:
    """The symbol of a common unit of time, in any of its spellings."""
    return TIME_WORDS.get(text.strip(" .").casefold())


def looks_like_unit(text: str) -> bool:
    """Whether a word with no brackets around it is one of the units that labs use most."""
    return bool(_LAB_UNIT.fullmatch(text))


def seconds_in(unit: str) -> float:
    if symbol := time_unit(unit):
        return SECONDS[symbol]
    try:
        return float(convert(np.ones(1), unit, "s")[0])
    except InputError:
        raise InputError(f"'{unit}' is not a unit of time, such as s, min, h or d.") from None


def convert(values: Floats, source: str, target: str) -> Floats:
    if same_unit(source, target):
        return values
    given, wanted = _quantity(source), _quantity(target)
    if given is None or wanted is None or not given.is_compatible_with(wanted.units):
        raise InputError(f"'{source}' cannot be converted to '{target}'.")
    quantity = _registry().Quantity(values * given.magnitude, given.units)
    return rounded(quantity.to(wanted.units).magnitude / wanted.magnitude)


def is_other_scale(one: str, other: str) -> bool:
    """Whether they measure the same thing, in amounts that differ."""
    try:
        return bool(convert(np.ones(1), one, other)[0] != 1)
    except InputError:
        return False


def is_equivalent(one: str, other: str) -> bool:
    """Whether a number means the same in both, as in ng/ml, ng/mL and µg/L."""
    try:
        return bool(convert(np.ones(1), one, other)[0] == 1)
    except InputError:
        return False


def same_unit(one: str, other: str) -> bool:
    return _spelled(one) == _spelled(other)


def rounded(values: Floats) -> Floats:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.{_DIGITS}g}") for value in distinct.tolist()])[places]


def _spelled(unit: str) -> str:
    unit = unicodedata.normalize("NFC", unit.strip()).replace("μ", "u").replace("µ", "u").replace("mcg", "ug")
    unit = re.sub(r"(?i)\br[fl]u\b", lambda match: match[0].upper(), unit)
    # To Pint, AU is the distance to the sun.
    return re.sub(r"(?i)^(a\.? ?u\.?|arb\.? ?(u\.?|units?))$", "arbitrary_unit", time_unit(unit) or unit)


def _quantity(unit: str) -> Any:
    """One of that unit, which may start with a factor as in "1800 s". None if Pint does not know it."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d{1,2})? )?(.+)", _spelled(unit))
    if not match or len(unit) > _LONGEST or not _HARMLESS.fullmatch(match[2].replace("_", "")):
        return None
    factor = float(match[1] or 1)
    try:
        return _registry().Quantity(factor, _registry().parse_units(match[2])) if factor else None
    except Exception:  # its parser lets errors of many kinds through
        return None


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in (
        "cell = [cells]",
        "CFU = [colonies] = cfu",
        "copy = [copies] = copies",
        "IU = [potency]",
    ):
        registry.define(definition)
    return registry
