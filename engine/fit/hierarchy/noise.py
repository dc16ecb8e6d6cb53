"""Slips and misfits among the readings of subjects, judged with each subject at its own values."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.hierarchy.climb import Mode
from engine.fit.hierarchy.subjects import Subjects, population_costs
from engine.fit.likelihood.allowances import MISFIT_CHANCE, Inflation
from engine.fit.likelihood.groups import Stretch
from engine.fit.likelihood.misfits import LEAST_MISFIT
from engine.problem.real_noise import RealNoise, ruled_on
from engine.record.reports import Misfit, Outlier

_SLIP_LEVEL = 1e-5  # the chance that a study with no slip loses a reading
_MEDIAN_ERROR = 0.455  # of χ² with one degree of freedom
_LEAST_SCALE = 0.05  # on the variance of a noise whose level is unknown
_TRIES, _REACHES = 48, (1.0, 1.0, 0.5, 0.3, 0.15, 0.07, 0.03)  # of the robust search; in spreads
_SETTLED = 1.1  # a mean error under this is left as it is, once the noise has been widened


def judged(subjects: Subjects, mode: Mode, policy: RealNoise) -> dict[str, Any] | None:
    """The allowances with what this fit shows to be missing, or None if nothing is."""
    values = subjects.solve(mode.chains.points, mode.chains.own).values
    errors = np.nan_to_num(subjects.observer.details(values).errors).mean(axis=0)
    # The median is blind to slips, also to those that an unknown level of noise has grown to cover.
    scale, noise = (
        max(float(np.median(errors)) / _MEDIAN_ERROR, _least_scale(subjects)),
        dict(subjects.allowances),
    )
    if slips := _slips(subjects, mode, scale, policy):
        return noise | {"outliers": [*noise.get("outliers", []), *slips]}

    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    degrees: dict[tuple[str, str], float] = defaultdict(float)
    for stretch, data_set in subjects.stretches.items():
        counted = errors[subjects.observer.positions[stretch]][np.asarray(stretch.trust) > 0]
        label, own = (data_set.name, stretch.series.observable), [] if stretch.censored else counted.tolist()
        groups[label] += own
        degrees[label] += len(own) * stretch.series.noise.kind.degrees(0)
    before = {(each["data_set"], each["observable"]): each["factor"] for each in noise.get("inflation", [])}
    factors = dict(before)
    for label, own in groups.items():
        mean, chance = sum(own) / max(degrees[label], 1), special.chdtrc(degrees[label], sum(own))
        missed = mean > LEAST_MISFIT**2 and chance < MISFIT_CHANCE / len(groups)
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


def _least_scale(subjects: Subjects) -> float:
    """Noise is never taken to be less than stated, and the errors of limits say little of its size."""
    is_open = all(
        (each.form.absolute_varies or each.form.relative_varies) and not each.censored
        for each in subjects.stretches
    )
    return _LEAST_SCALE if is_open else 1.0


@np.errstate(all="ignore")
def _robust_fit(subjects: Subjects, mode: Mode, scale: float, limit: float) -> Floats:
    """The model's values, with each subject fitted as if a reading could be left out at the price `limit`.

    A slip drags its subject's fit along, so that a good reading may look the worst. A random search under a
    gentler loss finds the fit that the other readings agree on, and that competes with the chains.
    """
    observer, rng = subjects.observer, np.random.default_rng(0)
    points = np.tile(mode.point, (_TRIES, 1))
    typical, spreads = subjects.distribution(points)
    owners = np.empty(observer.size, int)
    for stretch, positions in observer.positions.items():
        owners[positions] = stretch.owner

    def best(tried: Floats, loss: Callable[[Floats], Floats]) -> Floats:
        errors = observer.details(subjects.solve(points[: tried.shape[1]], tried).values).errors / scale
        costs = np.array([np.bincount(owners, row) for row in loss(errors)], float)
        costs = costs + population_costs(tried, typical[:, :1], spreads[:, :1])
        return np.take_along_axis(tried, np.nan_to_num(costs, nan=np.inf).argmin(axis=0)[None, None], axis=1)

    own = np.repeat(typical[:, :1], len(subjects.names), axis=2)
    for reach in _REACHES:
        tried = own + reach * spreads * rng.standard_normal((len(own), _TRIES, own.shape[2]))
        tried[:, :1] = own
        own = best(tried, np.log1p)
    own = best(np.concatenate([own, mode.chains.own], axis=1), lambda errors: np.minimum(errors, limit) / 2)
    return subjects.solve(points[:1], own).values


def _slips(subjects: Subjects, mode: Mode, scale: float, policy: RealNoise) -> list[Outlier]:
    """Those that the user names, or else each subject's worst. `scale` is the usual reading's error."""
    limit = float(special.chdtri(1, _SLIP_LEVEL / subjects.observer.size))
    values = _robust_fit(subjects, mode, scale, limit)
    expected, errors = values[0], subjects.observer.details(values).errors[0] / scale * policy.slips
    ruled, worst = [], dict[int, tuple[float, Outlier]]()
    for stretch, data_set in subjects.stretches.items():
        positions, counts = subjects.observer.positions[stretch], np.asarray(stretch.trust) > 0
        rulings = np.full(len(stretch.times), -1)
        for ruling in (*policy.rulings, *data_set.rulings):
            if ruling["data_set"] == data_set.name:
                rulings[ruled_on(ruling, stretch.series, stretch.times, stretch.values)] = ruling["slip"]
        far = (errors[positions] > limit) & (not stretch.series.noise.kind.is_joint)
        for k in np.flatnonzero(counts & ((rulings == 1) | ((rulings < 0) & far))).tolist():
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
        expected=float(expected * (stretch.series.noise.individuals or 1)),
        reading=int(stretch.numbers[place]),
    )
