"""Slips: rare readings that come from a broad distribution of their own, as a misplaced decimal point does.

A reading is one if the others predict it well and it is still far off (its deletion residual: Cook and
Weisberg 1982), if it stands alone among its neighbours, and if no other reading could as well be the slip.
A wrong model misses runs of readings, or many, so it cannot pass its faults off as slips.
"""

import numpy as np
from scipy import special

from engine.arrays import Bools, Floats, Ints
from engine.fit.likelihood.misfits import LEAST_MISFIT
from engine.fit.likelihood.residuals import Residuals, whitener

LEVEL = 1e-3  # how often clean data may lose a reading
_SUSPECT = 30  # a reading is looked into at this many times the level
_MOST_SHARE = 0.2  # of all the readings: beyond it, slips are not rare
_LEAST_SPARE = 2.0  # readings beyond those that the unknowns use up, without which none can be checked
_NEIGHBOURS = 2  # on either side
# A slip is so many times as far off as its worst neighbour on that side, or, if two have slipped, the next.
_ALONE, _PAIRED = 2.0, 8.0
_AS_LIKELY = 6.0  # a difference in χ² under this, which is odds of 20 to 1, does not tell two readings apart
_LINEAR = 0.95  # nor does one that may be the error of a linear model
_FAINT = 1e-4


def could_hide_slips(fit: Residuals, level: float) -> bool:
    """A slip draws a fit towards itself, and it widens a noise level that is unknown."""
    if any(s.form.absolute_varies or s.form.relative_varies for s in fit.positions):
        return True
    leverages = ((fit.rows @ whitener(fit.rows[fit.kept], fit.prior_precision)) ** 2).sum(axis=1)
    errors = fit.kept * fit.errors / np.maximum(1 - leverages, 1e-3)
    return bool(_discoveries(special.chdtrc(fit.degrees, errors), _SUSPECT * level).any())


def suspects(robust: Residuals, level: float, ruled: Bools) -> Ints:
    """The readings that a robust fit leaves far off, and alone, but for those that the user has ruled on."""
    chances = np.where(robust.kept & ~ruled, special.chdtrc(robust.degrees, robust.errors), 1.0)
    far = np.flatnonzero(_discoveries(chances, _SUSPECT * level))
    most = max(1, int(_MOST_SHARE * len(chances)))
    alone = [k for k in far.tolist() if _stands_alone(robust, k)] if len(far) <= 2 * most else []
    return np.array(alone if len(alone) <= most else [], int)


def confirmed(fit: Residuals, left_out: Ints, level: float) -> Ints:
    """Those of the suspects that a fit without them still cannot explain."""
    scaled = fit.rows @ whitener(fit.rows[fit.kept], fit.prior_precision)
    leverages = (scaled**2).sum(axis=1)
    if (1 - leverages)[fit.kept].sum() < _LEAST_SPARE:
        return left_out[:0]
    chances = np.ones(len(leverages))
    # The prior gets no say in which of two readings is wrong.
    unbound = fit.rows @ whitener(fit.rows[fit.kept], _FAINT * fit.prior_precision)
    for k in left_out:
        scale, freedom = _scale(fit, k, leverages)
        if not _is_ambiguous(fit, k, unbound):
            error, degrees = fit.errors[k] / (1 + leverages[k]) / scale, fit.degrees[k]
            known = special.chdtrc(degrees, error)
            chances[k] = known if np.isinf(freedom) else special.fdtrc(degrees, freedom, error / degrees)
    return np.flatnonzero(_discoveries(chances, level))


def gains_enough(with_all: Residuals, without: Residuals, level: float) -> bool:
    """The likelihood ratio test, which sees if a distant optimum explains the suspects too."""
    suspected = with_all.kept & ~without.kept
    costs = without.posterior.cost(np.array([with_all.point, without.point]))
    gain = 2 * (costs[0] - costs[1]) + with_all.errors[suspected].sum()
    return bool(gain > special.chdtri(1, level))


def _discoveries(chances: Floats, level: float) -> Bools:
    """Benjamini and Hochberg (1995): the more slips there are, the less a further one needs to show."""
    ordered = np.sort(chances)
    passing = ordered[ordered < level * np.arange(1, len(chances) + 1) / len(chances)]
    return chances <= passing.max(initial=-1.0)


def _stands_alone(fit: Residuals, position: int) -> bool:
    stretch, index = fit.locate(position)
    if stretch.series.noise.kind.is_joint:
        return False
    onward = np.sign(fit.residuals[position]) * fit.residuals[fit.positions[stretch]]
    size, time = onward[index], stretch.times[index]
    replicates = onward[stretch.times == time]
    if np.sum(replicates > size / _ALONE) > max(1, len(replicates) / 2):
        return False
    distinct = np.unique(stretch.times)
    place = int(np.searchsorted(distinct, time))
    around = np.setdiff1d(distinct[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1], time)
    worst, second, *_ = sorted([*(np.median(onward[stretch.times == t]) for t in around), 0, 0], reverse=True)
    return bool(size > _ALONE * worst or size > _PAIRED * max(second, 1))


def _scale(fit: Residuals, position: int, leverages: Floats) -> tuple[float, float]:
    """The variance to judge a reading by, over that of its noise, and the degrees of freedom behind it.

    It is 1 for certain, unless the noise's level is unknown or the readings around it scatter more.
    """
    stretch, _ = fit.locate(position)
    noise, alike = stretch.series.noise, np.zeros(len(leverages), bool)
    unknown = stretch.form.absolute_varies or stretch.form.relative_varies
    label = stretch.owner, stretch.series.observable
    for other, own in fit.positions.items():
        alike[own] = (
            other.series.noise == noise if unknown else (other.owner, other.series.observable) == label
        )
    alike &= fit.kept
    freedom = float(((1 - leverages) * fit.degrees)[alike].sum())
    total = float(fit.errors[alike].sum())
    if unknown:
        return (max(total, 1e-9) / freedom, freedom) if freedom > 1 else (np.inf, np.inf)
    scatters = freedom > 1 and total > LEAST_MISFIT**2 * freedom and special.chdtrc(freedom, total) < LEVEL
    return (total / freedom, freedom) if scatters else (1.0, np.inf)


def _is_ambiguous(fit: Residuals, position: int, scaled: Floats) -> bool:
    """Whether leaving out another reading in its place would, to first order, mend the fit as well."""
    leverages = (scaled**2).sum(axis=1)
    shared, spread = scaled @ scaled[position], 1 + leverages[position]
    residuals = fit.residuals - shared * fit.residuals[position] / spread
    variances = np.maximum(1 - leverages, 0) + shared**2 / spread
    gains = residuals[fit.kept] ** 2 / np.maximum(variances[fit.kept], 1e-9)
    return bool(
        gains.max(initial=0) > max(_LINEAR * fit.residuals[position] ** 2 / spread - _AS_LIKELY, _AS_LIKELY)
    )
