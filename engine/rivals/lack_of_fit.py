"""A test of all of a model's residuals together. It changes no fit, so it can be keen."""

from dataclasses import replace

from scipy import special

from engine.fit.belief import Belief
from engine.fit.likelihood import misfits
from engine.fit.likelihood.residuals import Residuals
from engine.fit.posterior import Posterior

_LEVEL = 0.002  # of false alarms: a few rounds together then spoil under one verdict in a hundred


def with_lack_of_fit(posterior: Posterior, belief: Belief) -> Belief:
    """Where χ² is too large for n - k degrees of freedom, the worst series is named as a misfit."""
    space, noise = posterior.space, belief.noise
    if space.is_of_subjects or not posterior.observer.size:
        return belief
    if noise.get("misfits") or noise.get("correlation"):
        return belief
    fit = Residuals(posterior.tuned(belief.accuracy).allowing(noise), space.points(belief.optima[:1])[0])
    errors, degrees = (fit.errors * fit.trust**2).sum(), fit.degrees[fit.kept].sum()
    # A bound or a prior can keep an unknown from following the data, so not all of them use up a reading.
    freedom = max(degrees - len(space.free), degrees / 2)
    if errors <= misfits.LEAST_MISFIT**2 * freedom or special.chdtrc(freedom, errors) >= _LEVEL:
        return belief
    worst = max(fit.groups, key=lambda label: fit.errors[fit.groups[label]].sum())
    return replace(belief, noise=noise | {"misfits": [misfits.describe(fit, worst, 1.0)]})
