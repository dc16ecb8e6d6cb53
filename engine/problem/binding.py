"""Readings, which know no model, become a data set of one problem."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine import limits
from engine.errors import InputError
from engine.problem.conditions import series_with
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Readings
from engine.problem.variation import several_subjects


def to_data_set(problem: Problem, experiment: Experiment, readings: Readings, name: str) -> DataSet:
    """The readings by series, in an order that does not depend on the file's. The floor censors here."""
    measured = []
    claimed = np.zeros(len(readings), bool)
    for series in distinct_series(experiment):
        own = (readings.perturbation == series.perturbation) & (readings.observable == series.observable)
        claimed |= own
        for values, alike in (
            part for each in _by_subject(readings.select(own)) for part in _by_conditions(each)
        ):
            for swept in (swept for swept in experiment.sweep if swept not in values):
                raise InputError(
                    f"'{name}' is a series, so each reading needs its value in a column {swept}."
                )
            for profile in (key for key in values if isinstance(series.conditions.get(key), tuple)):
                raise InputError(
                    f"{profile} is a profile, which a column cannot give: use --set {profile}=..."
                )
            of_subject = (
                series if series.is_followed else replace(series, subjects=1, subject=str(alike.subject[0]))
            )
            measured.append(measured_from(series_with(problem, of_subject, values), alike))
    subjects = len(set(readings.subject.tolist()))
    if subjects > 1 and not problem.has_subjects:
        raise InputError(f"in '{name}' {several_subjects(problem, subjects)}")
    if subjects > 1 and experiment.series[0].is_followed:
        raise InputError(
            f"'{name}' has {subjects:,} subjects, but is of subject {experiment.series[0].subject}."
        )
    if subjects > limits.SUBJECTS:
        raise InputError(f"'{name}' has more subjects than the limit of {limits.SUBJECTS:,}.")
    if not claimed.all():
        stray = claimed.argmin()
        raise InputError(
            f"'{name}' has readings of {readings.observable[stray]} under '{readings.perturbation[stray]}', "
            f"which '{experiment.id}' of '{problem.title}' does not measure."
        )
    return DataSet(name, tuple(measured), units=readings.account["units"])


def distinct_series(experiment: Experiment) -> list[Series]:
    return list({(series.perturbation, series.observable): series for series in experiment.series}.values())


def _by_subject(readings: Readings) -> list[Readings]:
    """The shorter id comes first, so that 2 is before 10."""
    ids, groups = np.unique(readings.subject, return_inverse=True)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    return [readings.select(members[k]) for k in np.argsort(np.char.str_len(ids), kind="stable")]


def _by_conditions(readings: Readings) -> Iterator[tuple[dict[str, float], Readings]]:
    """The readings that were taken under the same values, with those values."""
    if not len(readings):
        return
    table = np.column_stack([np.zeros(len(readings)), *readings.conditions.values()])
    rows, groups = np.unique(np.nan_to_num(table, nan=-np.inf, posinf=np.inf), axis=0, return_inverse=True)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    for row, own in zip(rows.tolist(), members, strict=True):
        values = zip(readings.conditions, row[1:], strict=True)
        yield {name: value for name, value in values if value != -np.inf}, readings.select(own)


def measured_from(series: Series, readings: Readings) -> Measured:
    times, numbers, censored = readings.time, readings.value, readings.censored
    floor = series.noise.floor
    if floor is not None and series.noise.distribution not in ("count", "exact"):
        low = (numbers <= floor) & (censored <= 0)
        numbers, censored = np.where(low, floor, numbers), np.where(low, -1, censored).astype(np.int8)
    # The cells of replicate counts belong together, so their order within one time must stay.
    order = np.lexsort((times,) if series.noise.distribution == "count" else (censored, numbers, times))
    mean_of = readings.mean_of[order] if (readings.mean_of > 1).any() else None
    return Measured(replace(series, times=times[order]), numbers[order], censored[order], mean_of)
