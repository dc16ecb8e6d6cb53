"""Whether parameters explain the data: the λ test for each member, and the search for misfits."""

from collections import defaultdict

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.fit.observer import Stretch
from engine.fit.posterior import Posterior
from engine.record.reports import Misfit

_MEMBER_LEVEL = 1e-4  # how often the truth itself may fail the test on a data set
_MISFIT_LEVEL = 1e-4  # how often a right model may be called wrong
_LEAST_MISFIT = 1.3  # in noise widths: many readings would otherwise flag a trifle


def _degrees(stretch: Stretch) -> float:
    """The mean of the stretch's error, which is about χ² with so many degrees of freedom."""
    doubled = stretch.series.noise.distribution == "laplace" or stretch.censored
    return len(stretch.times) * (2.0 if doubled else 1.0)


def error_limits(posterior: Posterior, best: Floats, threshold: float) -> Floats:
    """For each data set, λ times the best fit's error, but never less than the noise allows."""
    degrees = np.zeros(len(posterior.data))
    for stretch in posterior.observer.positions:
        degrees[stretch.owner] += _degrees(stretch)
    errors = posterior.assess(best[None])[1][0]
    return np.maximum(threshold * errors, special.chdtri(np.maximum(degrees, 1), _MEMBER_LEVEL))


def find_misfits(posterior: Posterior, best: Floats) -> list[Misfit]:
    """The observables of each data set that even the best fit misses, the worst first."""
    errors = posterior.observer.details(posterior.solve(best[None]).values)[0, 0]
    groups: dict[tuple[int, str], list[Stretch]] = defaultdict(list)
    for stretch in posterior.observer.positions:
        groups[stretch.owner, stretch.series.observable].append(stretch)
    if not groups:
        return []
    totals = np.array(
        [sum(errors[posterior.observer.positions[s]].sum() for s in g) for g in groups.values()]
    )
    degrees = np.array([sum(map(_degrees, group)) for group in groups.values()])
    sigmas = np.sqrt(totals / degrees)

    missed = special.chdtrc(degrees, totals) < _MISFIT_LEVEL / len(groups)
    # One wild reading among many is a misfit too, though the mean error hides it.
    worst = np.array([max(errors[posterior.observer.positions[s]].max() for s in g) for g in groups.values()])
    missed = (missed & (sigmas > _LEAST_MISFIT)) | (
        special.chdtrc(2, worst) < _MISFIT_LEVEL**2 / degrees.sum()
    )
    if not missed.any() and special.chdtrc(degrees.sum(), totals.sum()) < _MISFIT_LEVEL:
        missed = (sigmas > _LEAST_MISFIT) & (totals.sum() > _LEAST_MISFIT**2 * degrees.sum())
    misfits = [
        Misfit(data_set=posterior.data[owner].name, observable=observable, sigmas=float(size))
        for (owner, observable), size, flagged in zip(groups, sigmas, missed, strict=True)
        if flagged
    ]
    return sorted(misfits, key=lambda misfit: -misfit["sigmas"])
