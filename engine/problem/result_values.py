"""Whether a result's numbers can be what its assay measures."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Bools, Floats, Ints
from engine.errors import InputError
from engine.problem.observation import Series
from engine.problem.problem import Problem
from engine.tables import Table

UNIT_RATIO = 5  # the closest units of time, days and weeks, differ by more than this


@dataclass(frozen=True, eq=False)
class Entries:
    """The cells that hold one series' readings, with their places in the table. A missing value is NaN."""

    series: Series
    rows: Ints
    columns: Ints
    times: Floats
    values: Floats
    censored: NDArray[np.int8]


def check_times(table: Table, column: int, unit: str, found: list[Entries]) -> list[str]:
    """Refuses impossible times, and gives the notes for the user."""
    other: list[Floats] = []
    for entries in found:
        series, read = entries.series, ~np.isnan(entries.values)
        steady = (entries.times == np.inf) & np.isinf(series.times).any()
        at_time = replace(entries, columns=np.full(len(entries.rows), column))
        _refuse(table, at_time, read & ~np.isfinite(entries.times) & ~steady, "a reading needs a time")
        start = series.protocol.start
        _refuse(table, at_time, read & (entries.times < start), f"the experiment starts at time {start:g}")
        if len(series.times):
            other.append(np.setdiff1d(entries.times[read], series.times))
    notes = [f"Nothing is converted: check that the model too has time in '{unit}'."] if unit else []
    if unordered := len(np.unique(np.concatenate([[], *other]))):
        _check_time_unit(table, column, unit, found)
        notes.append(
            f"Readings at times that were not ordered ({unordered:,} of the times) are used as they are."
        )
    return notes


def check_values(problem: Problem, table: Table, entries: Entries) -> None:
    noise, values = entries.series.noise, entries.values
    read = ~np.isnan(values)
    _refuse(table, entries, np.isinf(values), "a reading must be finite")
    if noise.distribution in ("count", "exact"):
        _refuse(table, entries, entries.censored != 0, "this assay gives exact numbers, not limits")
    if noise.distribution == "count":
        whole = (values >= 0) & (values == np.round(values))
        _refuse(table, entries, read & ~whole, "a count is a whole number of individuals")
    elif noise.distribution == "exact" and read.any():
        name = entries.series.observable
        _refuse(
            table,
            entries,
            read & (values != values[read][0]),
            f"{name} is measured exactly, so it has one value",
        )
        if any(unknown.name == name and unknown.log for unknown in problem.unknowns):
            _refuse(table, entries, values <= 0, f"{name} must be positive")
    elif noise.scale != "linear" and not (noise.floor or 0) > 0:
        cause = (
            "with log-normal noise a reading must be positive (write <x for one under a detection limit x)"
        )
        _refuse(table, entries, values <= 0, cause)


def complete_counts(table: Table, found: list[Entries]) -> tuple[list[Entries], list[str]]:
    """Every count must add up. Where it lacks one cell, that is the remainder.

    At one time, the k-th entries of all series of a perturbation make up one count.
    """
    counts: dict[tuple[str, float, int], dict[int, int]] = defaultdict(dict)
    for index, entries in enumerate(found):
        seen: dict[float, int] = defaultdict(int)
        for entry, time in enumerate(entries.times.tolist()):
            seen[time] += 1
            if not np.isnan(entries.values[entry]):
                counts[entries.series.perturbation, time, seen[time]][index] = entry
    completed: list[list[tuple[float, float]]] = [[] for _ in found]
    derived = set()
    for (perturbation, time, _), given in sorted(counts.items()):
        cells = [index for index, entries in enumerate(found) if entries.series.perturbation == perturbation]
        values = {index: found[index].values[entry] for index, entry in given.items()}
        lacking = [found[index].series.observable for index in cells if index not in given]
        remainder = found[cells[0]].series.noise.individuals - sum(values.values())
        if len(lacking) > 1 or remainder < 0 or (remainder and not lacking):
            index, entry = next(iter(given.items()))
            raise _count_refusal(table, found[index], entry, lacking, sum(values.values()))
        derived.update(lacking)
        for index in cells:
            completed[index].append((time, values.get(index, remainder)))
    notes = [f"Derived as the remainder of the count: {', '.join(sorted(derived))}."] if derived else []
    return [_derived(entries, pairs) for entries, pairs in zip(found, completed, strict=True)], notes


def _derived(entries: Entries, pairs: list[tuple[float, float]]) -> Entries:
    times, values = np.array(pairs).reshape(-1, 2).T
    nowhere = np.zeros(len(pairs), np.int64)
    return Entries(entries.series, nowhere, nowhere, times, values, nowhere.astype(np.int8))


def _count_refusal(
    table: Table, entries: Entries, entry: int, lacking: list[str], total: float
) -> InputError:
    individuals = entries.series.noise.individuals
    if len(lacking) > 1:
        cause = f"lacks {', '.join(lacking)}. Only one cell may be left out, as the remainder"
    else:
        cause = f"adds up to {total:.0f}, but the assay counts {individuals} individuals"
    place = int(entries.rows[entry]), int(entries.columns[entry])
    return table.refusal(f"the count at time {entries.times[entry]:g} {cause}.", *place)


def _check_time_unit(table: Table, column: int, unit: str, found: list[Entries]) -> None:
    """A stated unit is taken to be the model's, unless the times themselves speak against that."""
    last = max(_last(entries.times[~np.isnan(entries.values)]) for entries in found)
    last_ordered = max(_last(entries.series.times) for entries in found)
    if unit and last and last_ordered and not 1 / UNIT_RATIO < last / last_ordered < UNIT_RATIO:
        raise table.refusal(
            f"times in '{unit}' run to {last:g}, but those ordered run to {last_ordered:g}. Nothing is "
            "converted: give the times in the model's unit, under the plain heading 'time'.",
            column=column,
        )


def _last(times: Floats) -> float:
    return float(times[np.isfinite(times)].max(initial=0))


def _refuse(table: Table, entries: Entries, faulty: Bools, cause: str) -> None:
    if faulty.any():
        entry = faulty.argmax()
        raise table.cell_refusal(cause, int(entries.rows[entry]), int(entries.columns[entry]))
