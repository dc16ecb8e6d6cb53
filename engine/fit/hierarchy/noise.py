"""Slips and misfits among the readings of subjects, judged with each subject at its own values."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.hierarchy.climb import Mode
from engine.fit.hierarchy.subjects import Subjects
from engine.fit.likelihood.allowances import MISFIT_CHANCE, Inflation
from engine.fit.likelihood.groups import Stretch
from engine.fit.likelihood.misfits import LEAST_MISFIT
from engine.problem.real_noise import RealNoise, ruled_on
from engine.record.reports import Misfit, Outlier

_SLIP_LEVEL = 1e-5  # the chance that a study with no slip loses a reading
_MEDIAN_ERROR = 0.455  # of χ² with one degree of freedom
_SETTLED = 1.1  # a mean error under this is left as it is, once the noise has been widened


def judged(subjects: Subjects, mode: Mode, policy: RealNoise) -> dict[str, Any] | None:
    """The allowances with what this fit shows to be missing, or None if nothing is."""
    values = subjects.solve(mode.chains.points, mode.chains.own).values
    errors = np.nan_to_num(subjects.observer.details(values).errors).mean(axis=0)
    expected, noise = np.nan_to_num(values).mean(axis=0), dict(subjects.allowances)
    if slips := _slips(subjects, errors, expected, policy):
        return noise | {"outliers": [*noise.get("outliers", []), *slips]}

    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    for stretch, data_set in subjects.stretches.items():
        counted = errors[subjects.observer.positions[stretch]][np.asarray(stretch.trust) > 0]
        groups[data_set.name, stretch.series.observable] += [] if stretch.censored else counted.tolist()
    before = {(each["data_set"], each["observable"]): each["factor"] for each in noise.get("inflation", [])}
    factors = dict(before)
    for label, own in groups.items():
        mean = sum(own) / max(len(own), 1)
        missed = mean > LEAST_MISFIT**2 and special.chdtrc(len(own), sum(own)) < MISFIT_CHANCE / len(groups)
        if missed or (label in before and mean > _SETTLED):
            factors[label] = before.get(label, 1.0) * mean
    if factors == before:
        return None
    return noise | {
        "inflation": [Inflation(data_set=d, observable=o, factor=f) for (d, o), f in factors.items()],
        "misfits": [
            Misfit(data_set=d, observable=o, sigmas=f**0.5, widened=f**0.5) for (d, o), f in factors.items()
        ],
    }


def _slips(subjects: Subjects, errors: Floats, expected: Floats, policy: RealNoise) -> list[Outlier]:
    """Those that the user names, and each subject's worst: one slip drags its neighbours off too."""
    scale = max(float(np.median(errors)) / _MEDIAN_ERROR / 2, 1.0)  # a mean over chains has a higher median
    limit = scale * special.chdtri(1, _SLIP_LEVEL / len(errors)) if policy.slips else np.inf
    ruled, worst = [], dict[int, tuple[float, Outlier]]()
    for stretch, data_set in subjects.stretches.items():
        positions, counts = subjects.observer.positions[stretch], np.asarray(stretch.trust) > 0
        rulings = np.full(len(stretch.times), -1)
        for ruling in (*policy.rulings, *data_set.rulings):
            if ruling["data_set"] == data_set.name:
                rulings[ruled_on(ruling, stretch.series, stretch.times, stretch.values)] = ruling["slip"]
        for k in np.flatnonzero(
            counts & ((rulings == 1) | ((rulings < 0) & (errors[positions] > limit)))
        ).tolist():
            slip, error = _outlier(data_set.name, stretch, k, expected[positions][k]), errors[positions][k]
            if rulings[k] == 1:
                ruled.append(slip)
            elif error > worst.get(stretch.owner, (0.0, slip))[0]:
                worst[stretch.owner] = error, slip
    return ruled or [slip for _, slip in worst.values()]


def _outlier(data_set: str, stretch: Stretch, place: int, expected: float) -> Outlier:
    assert stretch.numbers is not None
    return Outlier(
        data_set=data_set,
        perturbation=stretch.series.perturbation,
        observable=stretch.series.observable,
        time=float(stretch.times[place]),
        value=float(stretch.values[place]),
        expected=float(expected),
        reading=int(stretch.numbers[place]),
    )
