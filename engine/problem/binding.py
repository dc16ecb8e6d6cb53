"""Readings, which know no model, become a data set of one problem."""

from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.problem.observation import DataSet, Measured, Series
from engine.problem.problem import Experiment, Problem
from engine.problem.readings import Readings


def to_data_set(problem: Problem, experiment: Experiment, readings: Readings, name: str) -> DataSet:
    """The readings by series, in an order that does not depend on the file's. The floor censors here."""
    measured = []
    claimed = np.zeros(len(readings), bool)
    for series in distinct_series(experiment):
        own = (readings.perturbation == series.perturbation) & (readings.observable == series.observable)
        claimed |= own
        if own.any():
            measured.append(_measured(series, readings.select(own)))
    if not claimed.all():
        stray = claimed.argmin()
        raise InputError(
            f"'{name}' has readings of {readings.observable[stray]} under '{readings.perturbation[stray]}', "
            f"which '{experiment.id}' of '{problem.title}' does not measure."
        )
    return DataSet(name, tuple(measured))


def distinct_series(experiment: Experiment) -> list[Series]:
    return list({(series.perturbation, series.observable): series for series in experiment.series}.values())


def _measured(series: Series, readings: Readings) -> Measured:
    times, numbers, censored = readings.time, readings.value, readings.censored
    floor = series.noise.floor
    if floor is not None and series.noise.distribution not in ("count", "exact"):
        low = (numbers <= floor) & (censored <= 0)
        numbers, censored = np.where(low, floor, numbers), np.where(low, -1, censored).astype(np.int8)
    # The cells of replicate counts belong together, so their order within one time must stay.
    order = np.lexsort((times,) if series.noise.distribution == "count" else (censored, numbers, times))
    mean_of = readings.mean_of[order] if (readings.mean_of > 1).any() else None
    return Measured(replace(series, times=times[order]), numbers[order], censored[order], mean_of)
