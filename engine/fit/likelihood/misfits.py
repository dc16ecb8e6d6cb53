"""Misfits: observables of a data set that no parameters explain, and how much less to trust them."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from engine.fit.likelihood.allowances import MISFIT_CHANCE
from engine.fit.likelihood.correlation import Timeline
from engine.fit.likelihood.residuals import Label, Residuals
from engine.record.reports import Misfit

# In noise widths, as a root mean square.
LEAST_MISFIT = 1.3  # many readings would otherwise flag a trifle
_BEYOND_DRIFT = 2.2  # noise of the stated size does not wander so far, however slowly it drifts
_FACTOR_STEP = 2**0.25  # factors are rounded up to its powers, so that more data seldom change them


def missed(fit: Residuals, correlation: Mapping[str, float]) -> list[Label]:
    """The worst first. Readings that drift count as fewer."""
    labels, places = list(fit.groups), list(fit.groups.values())
    if not labels:
        return []
    means = np.array([fit.mean_error(own) for own in places])
    degrees = np.array([fit.degrees[own].sum() for own in places])
    for k, label in enumerate(labels):
        if label[1] in correlation and means[k] < _BEYOND_DRIFT**2:
            degrees[k] = max(1, degrees[k] / _redundancy(fit, label, correlation[label[1]]))
    large = means > LEAST_MISFIT**2
    found = large & (special.chdtrc(degrees, means * degrees) < MISFIT_CHANCE / len(labels))
    # One wild reading among many is a misfit too, though the mean error hides it.
    worst = np.array([fit.errors[own].max() for own in places])
    found |= special.chdtrc(2, worst) < MISFIT_CHANCE**2 / fit.degrees.sum()
    # So is a fault that is spread thinly over many.
    total, freedom = (means * degrees)[~found].sum(), degrees[~found].sum()
    if total > LEAST_MISFIT**2 * freedom and special.chdtrc(freedom, total) < MISFIT_CHANCE:
        found |= large
    return [labels[k] for k in np.argsort(-means, kind="stable") if found[k]]


def inflation(fit: Residuals, label: Label, drifts: bool) -> float:
    """The factor on its variance: its mean error, and more if it is missed on one side for long.

    A run of residuals with the correlation ρ from one to the next tells as much as (1 - ρ) / (1 + ρ) times as
    many independent ones. Where the observable `drifts`, that is allowed for already. A reading that no
    unknown can change misleads about none of them.
    """
    own = fit.groups[label]
    factor = (fit.errors[own] * fit.rows[own].any(axis=1)).sum() / fit.degrees[own].sum()
    if factor <= 1:
        return 1.0
    if not drifts:
        timeline = _timeline(fit, label)
        if len(timeline.starts):
            visits, follows = timeline.gather(fit.residuals), np.isfinite(timeline.gaps)
            rho = (visits * np.roll(visits, 1))[follows].sum() / max((fit.residuals[own] ** 2).sum(), 1e-300)
            factor *= np.clip((1 + rho) / (1 - rho), 1, len(own))
    return float(_FACTOR_STEP ** math.ceil(math.log(factor, _FACTOR_STEP)))


def describe(fit: Residuals, label: Label, factor: float) -> Misfit:
    own = fit.groups[label]
    worst = fit.describe(int(own[fit.errors[own].argmax()]))
    return Misfit(
        data_set=label[0],
        observable=label[1],
        sigmas=math.sqrt(fit.mean_error(own)),
        time=worst["time"],
        value=worst["value"],
        expected=worst["expected"],
        widened=math.sqrt(factor),
    )


def _timeline(fit: Residuals, label: Label) -> Timeline:
    data = fit.posterior.data
    own = [s for s in fit.positions if (data[s.owner].name, s.series.observable) == label]
    return fit.posterior.observer.timeline(own)


def _redundancy(fit: Residuals, label: Label, correlation_time: float) -> float:
    """How many readings it takes to tell as much of their variance as an independent one does."""
    gaps = _timeline(fit, label).gaps
    squared = float(np.mean(np.exp(-2 * gaps / correlation_time))) if len(gaps) else 0.0
    return (1 + squared) / (1 - squared)
