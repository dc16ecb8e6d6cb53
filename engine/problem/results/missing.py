"""Numbers such as -999, which some programs write in place of a missing value."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from engine.arrays import Bools, Floats
from engine.decimals import format_number
from engine.errors import InputError
from engine.record.options import NO_CODE, Remedy, UnsettledError

_NEGATIVE_CODE = re.compile(r"-9{2,}(\.9+)?")
_POSITIVE_CODE = re.compile(r"9{3,}(\.9+)?")
_SHORT_CODES = (-1.0, -9.0)  # so plain that only their recurrence among fractions gives them away
# A code stands apart: no other number goes a third as far below 0, or a tenth as far above.
_APART_BELOW, _APART_ABOVE = 3, 10


class MissingCodes:
    """`said` are the codes that the user has named. `doubt` is called with the refusal of any other."""

    def __init__(self, said: Sequence[str], doubt: Callable[[InputError], None]) -> None:
        self._is_settled, self._doubt = NO_CODE in said, doubt
        try:
            self._codes = [float(text) for text in said if text != NO_CODE]
        except ValueError:
            raise InputError(
                f"'missing' takes numbers such as -999, or {NO_CODE}, not {', '.join(said)}."
            ) from None

    def in_readings(self, values: Floats, among: Bools, place: Callable[[int], str]) -> Floats:
        """The values with NaN for the codes. Those `among` them are plain readings of one observable."""
        values = np.where(among & np.isin(values, self._codes), np.nan, values)
        if not self._is_settled and (code := _likely_code(values[among & np.isfinite(values)])):
            missing, real = Remedy("missing", format_number(code)), Remedy("missing", NO_CODE)
            where = place(int(np.argmax(among & (values == code))))
            cause = (
                f"{format_number(code)} looks like a code for a missing value. "
                f"If it is one: {missing}. If it is a true value: {real}."
            )
            self._doubt(UnsettledError(f"{where}: {cause}", missing, real))
        return values

    def in_settings(self, values: Floats, place: Callable[[int], str]) -> Floats:
        """Of a dose or a covariate. These are round and far apart, so only a negative one is suspected."""
        values = np.where(np.isin(values, self._codes), np.nan, values)
        return self.in_readings(values, values < 0, place)


def _likely_code(values: Floats) -> float | None:
    distinct, counts = np.unique(values, return_counts=True)
    if not len(distinct):
        return None
    lowest, highest = float(distinct[0]), float(distinct[-1])
    others = distinct[1:]
    is_short_code = lowest in _SHORT_CODES and counts[0] > 1 and len(others) > 2 and (others % 1).any()
    if is_short_code or _is_written_as(_NEGATIVE_CODE, lowest):
        close = others[others < lowest / _APART_BELOW]
        if all(_is_written_as(_NEGATIVE_CODE, value) for value in close.tolist()):
            return lowest
    if _is_written_as(_POSITIVE_CODE, highest) and len(others):
        return highest if np.abs(distinct[:-1]).max() < highest / _APART_ABOVE else None
    return None


def _is_written_as(code: re.Pattern[str], value: float) -> bool:
    return bool(code.fullmatch(format_number(value)))
