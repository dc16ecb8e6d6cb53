"""What a fit allows for beyond the stated noise, as plain JSON, and what that does to the readings.

It names data sets, observables and readings, and nothing of the model: rival models can share one record.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.likelihood.groups import Stretch
from engine.problem.observation import DataSet

# Prior probabilities. They enter the evidence, so a model pays for each allowance that it needs.
SLIP_CHANCE = 0.01  # of each reading
MISFIT_CHANCE = 1e-4  # of each observable in each data set
DRIFT_CHANCE = 0.2  # of each observable


class Inflation(TypedDict):
    data_set: str
    observable: str
    factor: float  # on the noise's variance


# Each key may be absent:
# "outliers", a list of reports.Outlier: readings that are left out.
# "inflation", a list of Inflation.
# "correlation": by observable, the time over which the correlation of its residuals falls to 1/e.
# "misfits" and "notes", which only tell.
Allowances = Mapping[str, Any]
BINDING = ("outliers", "inflation", "correlation")


def stretches_of(data_set: DataSet, owner: int, columns: Ints, allowances: Allowances) -> Iterator[Stretch]:
    """Its readings that have noise, trusted as far as the allowances say."""
    slips = [each["reading"] for each in allowances.get("outliers", []) if each["data_set"] == data_set.name]
    factors, end = _factors(data_set, allowances), 0
    for measured in data_set.measured:
        series, numbers = measured.series, np.arange(end, end := end + len(measured.values))
        if series.noise.distribution == "exact":
            continue
        mean_of = 1 if measured.mean_of is None else measured.mean_of
        trust = np.sqrt(mean_of / factors.get(series.observable, 1.0)) * ~np.isin(numbers, slips)
        drifts = series.noise.kind.can_drift * allowances.get("correlation", {}).get(series.observable, 0.0)
        for side in np.unique(measured.censored).tolist():
            kept = measured.censored == side
            own = series.times[kept], measured.values[kept], side, owner, columns
            yield Stretch(series, *own, trust[kept], 0.0 if side else drifts, numbers[kept])


def constant_of(stretch: Stretch) -> float:
    """What its cost leaves out of the negative log-likelihood."""
    kind, trust = stretch.series.noise.kind, np.broadcast_to(stretch.trust, stretch.values.shape)
    kept = trust > 0
    slips = -math.log(SLIP_CHANCE) * np.sum(~kept)
    if stretch.censored:
        return float(slips)
    own = kind.constant(stretch.values[kept]) - np.log(trust[kept])
    return float(own.sum() + slips - _slip_log_density(stretch.values, kind.is_count)[~kept].sum())


def prices(data: tuple[DataSet, ...], allowances: Allowances) -> Floats:
    """By data set, the negative log prior probability of its inflation and its drift."""
    found = np.array([-math.log(MISFIT_CHANCE) * len(_factors(each, allowances)) for each in data])
    for observable in allowances.get("correlation", {}):
        having = [any(m.series.observable == observable for m in each.measured) for each in data]
        found[np.flatnonzero(having)[:1]] -= math.log(DRIFT_CHANCE)
    return found


def _factors(data_set: DataSet, allowances: Allowances) -> dict[str, float]:
    inflation = allowances.get("inflation", [])
    return {each["observable"]: each["factor"] for each in inflation if each["data_set"] == data_set.name}


def _slip_log_density(readings: Floats, is_count: bool) -> Floats:
    """A slip is from a Cauchy distribution as wide as the series is large, whatever the model says."""
    size = max(float(np.median(np.abs(readings))) or float(np.abs(readings).max()), is_count) or 1.0
    return -math.log(math.pi * size) - 2 * np.log(np.hypot(1, readings / size))
