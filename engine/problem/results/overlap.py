"""Readings that would count twice: rows that a file repeats, and results that the run already holds."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby

import numpy as np

from engine.arrays import Floats
from engine.problem.observation import DataSet
from engine.record.options import Remedy, UnsettledError

# Among more replicates than this, a value recurs by chance. Then all of one time must agree.
_FEW_REPLICATES = 4
# Each digit after the first agrees by chance about one time in three at worst, between true replicates.
_TELLING_DIGITS = 4
_TELLING_IN_ONE_FILE = 6  # its replicates are read side by side, and agree more closely
_CHANCES_OF_A_DIGIT = 3
_COMPARED_DIGITS = 9
_BY_CHANCE = 0.001  # the share of honest files that may be taken for copies
_ALIKE = 0.8  # the most that the last digits of true replicates are taken to agree
_ENOUGH = 100  # distinct values are enough to count those digits


def check_new(data: DataSet, held: Iterable[DataSet], place: str) -> None:
    """Refuses it if most of its readings are in another data set, or most of that one's are in it."""
    own = _marks(data)
    for other in held:
        theirs = _marks(other)
        shared = own[np.isin(own[:, 0] + 1j * own[:, 1], theirs[:, 0] + 1j * theirs[:, 1])]
        count = shared[:, 2].sum()
        if 2 * count > min(own[:, 2].sum(), theirs[:, 2].sum()) and _digits(shared[:, 1]) >= _TELLING_DIGITS:
            raise UnsettledError(
                f"{place}: {count:,.0f} of its readings are those of {other.name}, and would count twice. "
                f"Hand in only what is new, or correct that result. If they really are new readings that "
                f"happen to be the same: {Remedy('new')}.",
                Remedy("new"),
            )


def first_copied_row(keys: Sequence[Hashable], values: Floats, ordered: int = 1) -> int | None:
    """Of rows that were pasted twice. Those with one key are replicates, of which so many were `ordered`.

    `values` is [row, column], with NaN for what tells nothing. A key is *doubled* if each of its rows is
    there twice, or each three times, and so on. Chance does that now and then, but not to a run of keys.
    """
    by_key: dict[Hashable, list[int]] = defaultdict(list)
    for row, key in enumerate(keys):
        by_key[key].append(row)
    values = np.nan_to_num(values, posinf=0, neginf=0)

    def is_doubled(rows: list[int]) -> bool:
        return len(rows) > ordered and math.gcd(*Counter(values[row].tobytes() for row in rows).values()) > 1

    # Where the noise is under the last digit, true replicates are often the same, in all their digits.
    others = [rows for rows in by_key.values() if len(rows) > 1 and not is_doubled(rows)]
    chance = _ALIKE * _share_a_last_digit_apart(values, others)
    for doubled, run in groupby(by_key.values(), is_doubled):
        if not doubled:
            continue
        groups = list(run)
        if len(by_key) * chance ** len(groups) > _BY_CHANCE:
            continue
        numbers = values[np.concatenate(groups)]
        # The more of the file is left, the more places there were for such a run.
        places = math.log(1 + len(by_key) - len(groups), _CHANCES_OF_A_DIGIT)
        if _digits(numbers[numbers != 0]) >= _TELLING_IN_ONE_FILE + places:
            first, *later = groups[0]
            return next(row for row in later if (values[row] == values[first]).all())
    return None


def copied_rows(place: str) -> UnsettledError:
    return UnsettledError(
        f"{place}: this row and others repeat earlier ones to the last digit, and would count twice. Delete "
        f"the copies. If they really are replicates that happen to be the same: {Remedy('new')}.",
        Remedy("new"),
    )


def _share_a_last_digit_apart(values: Floats, groups: Sequence[list[int]]) -> float:
    """Of these groups of rows, those that differ by one in the file's last decimal at most."""
    if not groups:
        return 0.0
    decimals = next(
        (k for k in range(_COMPARED_DIGITS) if np.allclose(values.round(k), values, 1e-12, 0)), None
    )
    if decimals is None:
        return 0.0
    spreads = np.array([np.ptp(values[rows], axis=0).max() for rows in groups[:_ENOUGH]])
    return float(np.mean(np.rint(spreads * 10**decimals) <= 1))


def _marks(data: DataSet) -> Floats:
    """Rows of a time, a value, and the number of readings that it stands for.

    Limits, zeros and exact values are left out, as independent results share them.
    """
    marks = [np.empty((0, 3))]
    for measured in data.measured:
        telling = (
            (measured.censored == 0)
            & (measured.values != 0)
            & (measured.series.noise.distribution != "exact")
        )
        times, values = np.nan_to_num(measured.series.times[telling], posinf=-1), measured.values[telling]
        distinct, at, counts = np.unique(times, return_inverse=True, return_counts=True)
        few, many = counts[at] <= _FEW_REPLICATES, counts > _FEW_REPLICATES
        marks.append(np.c_[times[few], values[few], np.ones(few.sum())])
        marks.append(
            np.c_[distinct[many], np.sqrt(np.bincount(at, values**2, len(distinct)))[many], counts[many]]
        )
    found = np.concatenate(marks)
    fraction, exponent = np.frexp(found[:, :2])
    return np.c_[np.ldexp(fraction.round(_COMPARED_DIGITS), exponent), found[:, 2]]


def _digits(values: Floats) -> int:
    written = (
        f"{abs(value):.5e}".partition("e")[0].rstrip("0") for value in np.unique(values)[:_ENOUGH].tolist()
    )
    return sum(len(text) - 2 for text in written)
