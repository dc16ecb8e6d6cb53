"""Whether parameters explain the data: the λ test for each member, and the search for misfits."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from engine.arrays import Floats, Ints
from engine.fit.likelihood.groups import Stretch
from engine.fit.posterior import Posterior
from engine.record.reports import Misfit

_MEMBER_LEVEL = 1e-4  # how often the truth itself may fail the test on a data set
_MISFIT_LEVEL = 1e-4  # how often a right model may be called wrong
_LEAST_MISFIT = 1.3  # in noise widths: many readings would otherwise flag a trifle


def _degrees(stretch: Stretch) -> float:
    """The mean of the stretch's error, which is about χ² with so many degrees of freedom."""
    return len(stretch.times) * stretch.series.noise.kind.degrees(stretch.censored)


def error_limits(posterior: Posterior, best: Floats, threshold: float) -> Floats:
    """For each data set, λ times the best fit's error, but never less than the noise allows."""
    degrees = np.zeros(len(posterior.data))
    for stretch in posterior.observer.positions:
        degrees[stretch.owner] += _degrees(stretch)
    errors = posterior.assess(best[None])[1][0]
    return np.maximum(threshold * errors, special.chdtri(np.maximum(degrees, 1), _MEMBER_LEVEL))


@dataclass(frozen=True, eq=False)
class Verdict:
    """`temperature` is the factor on every noise variance that allows for the misfits."""

    misfits: list[Misfit]
    temperature: float = 1.0
    notes: list[str] = field(default_factory=list)


def judge_fit(posterior: Posterior, best: Floats) -> Verdict:
    """Finds the observables of each data set that even the best fit misses, the worst first."""
    observer = posterior.observer
    groups: dict[tuple[int, str], list[Stretch]] = defaultdict(list)
    for stretch in observer.positions:
        groups[stretch.owner, stretch.series.observable].append(stretch)
    places = [np.r_[*(observer.positions[stretch] for stretch in group)] for group in groups.values()]
    degrees = np.array([sum(map(_degrees, group)) for group in groups.values()])
    values = posterior.solve(best[None]).values
    errors = observer.details(values).errors[0]
    missed = _missed([errors[own] for own in places], degrees) if groups else np.empty(0, int)
    if not len(missed):
        return Verdict([])

    labels = list(groups)
    misfits = [
        Misfit(
            data_set=posterior.data[labels[k][0]].name,
            observable=labels[k][1],
            sigmas=float(np.sqrt(errors[places[k]].sum() / degrees[k])),
        )
        for k in missed
    ]
    # Nothing tells which data are wrong, so all are trusted as little as the worst. But a reading that no
    # unknown can change misleads about none of them.
    gradients = posterior.solve(best[None], gradients=True).gradients
    assert gradients is not None
    misleading = errors * gradients[0, : observer.size].any(axis=1)
    temperature = max(1.0, *(misleading[places[k]].sum() / degrees[k] for k in missed))
    return Verdict(misfits, float(temperature), [_worst_reading(posterior, values[0], errors)])


def _missed(errors: list[Floats], degrees: Floats) -> Ints:
    totals, worst = np.array([own.sum() for own in errors]), np.array([own.max() for own in errors])
    large = totals > _LEAST_MISFIT**2 * degrees
    missed = large & (special.chdtrc(degrees, totals) < _MISFIT_LEVEL / len(errors))
    # One wild reading among many is a misfit too, though the mean error hides it.
    missed |= special.chdtrc(2, worst) < _MISFIT_LEVEL**2 / degrees.sum()
    if not missed.any() and special.chdtrc(degrees.sum(), totals.sum()) < _MISFIT_LEVEL:
        missed = large & (totals.sum() > _LEAST_MISFIT**2 * degrees.sum())
    return np.argsort(-totals / degrees * missed, kind="stable")[: missed.sum()]


def _worst_reading(posterior: Posterior, values: Floats, errors: Floats) -> str:
    worst = int(errors.argmax())
    stretch, own = next(
        (s, own) for s, own in posterior.observer.positions.items() if own.start <= worst < own.stop
    )
    series, index = stretch.series, worst - own.start
    return (
        f"The reading furthest from the fit is {series.observable} at time {stretch.times[index]:g} in "
        f"'{posterior.data[stretch.owner].name}': {stretch.values[index]:.4g}, where the model has "
        f"{values[worst] * (series.noise.individuals or 1):.4g}."
    )
