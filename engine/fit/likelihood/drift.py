"""Whether residuals show serial correlation, and over what time.

The evidence for each correlation time is that of the model made linear around the fit, with its unknowns
integrated out: restricted likelihood (Patterson and Thompson 1971), which knows that a fit absorbs slow
noise. The noise's size is integrated out too, or noise that is only overstated would pass for smooth.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from scipy import special

from engine.arrays import Bools, Floats
from engine.fit.likelihood.allowances import DRIFT_CHANCE
from engine.fit.likelihood.correlation import Drift
from engine.fit.likelihood.groups import Stretch
from engine.fit.likelihood.residuals import Label, Residuals, whitener

_FEWEST_PAIRS = 5  # of readings that follow each other
_FAINTEST = 0.05  # noise widths: smaller residuals are of data without noise
_CLEAR = 2.5  # noise widths from a detection limit
_HINT = 0.5  # standard errors of the plain autocorrelation, under which the evidence is not worth computing
_MANY_PAIRS = 30  # among fewer, a fit absorbs so much drift that its residuals may show none
_HALF_OCTAVES = np.arange(-1, 13)  # correlation times, from the usual gap: neighbours correlate 0.24 to 0.98
_SIZES = np.geomspace(0.03, 10, 400)  # of the noise, over that stated
_LEANING = 2  # their prior is that correlation to this power: chance often mimics a weak one
# Under drift, differences between readings are finer than the stated noise. Where that would on balance
# narrow the intervals, a false alarm gives a confident wrong number, so it takes far more evidence.
_NARROWING_DOUBT = math.log(100)
_LOG_ODDS = math.log(DRIFT_CHANCE / (1 - DRIFT_CHANCE))
# Where the noise's size is stated, a false alarm widens the intervals by only a quarter, and to miss a drift
# makes them wrong. So few readings get the benefit of the doubt. With an unknown size, an alarm triples them.
_BENEFIT_OF_THE_DOUBT = math.log(3)


def correlation_times(fit: Residuals, apart: Collection[Label] = ()) -> dict[str, float]:
    """By observable, for those that drift. They have one time together, if that is the likelier account."""
    by_observable: dict[str, list[Stretch]] = defaultdict(list)
    for stretch in fit.positions:
        label = fit.posterior.data[stretch.owner].name, stretch.series.observable
        if stretch.can_drift and label not in apart:
            by_observable[label[1]].append(stretch)
    found = {name: _weigh(fit, stretches) for name, stretches in by_observable.items()}
    if len(found) > 1:
        log_factor, time = _weigh(fit, [stretch for each in by_observable.values() for stretch in each])
        singly = sum(np.logaddexp(0, _LOG_ODDS + own) for own, _ in found.values())
        if _LOG_ODDS + log_factor > max(0, singly + len(found) * math.log(1 - DRIFT_CHANCE)):
            return dict.fromkeys(found, time)
    # Among many observables, one will seem to drift by chance.
    log_odds = _LOG_ODDS - math.log(max(len(found), 1))
    return {name: time for name, (log_factor, time) in found.items() if log_odds + log_factor > 0}


def _weigh(fit: Residuals, stretches: Sequence[Stretch]) -> tuple[float, float]:
    """The log Bayes factor for drift in these readings, weighed by what an error would cost; and its time."""
    timeline = fit.posterior.observer.timeline(stretches, _clear_of_limits(fit, stretches))
    follows, residuals = np.isfinite(timeline.gaps), fit.residuals * fit.trust
    if follows.sum() < _FEWEST_PAIRS:
        return 0.0, 0.0
    if np.mean((visits := timeline.gather(residuals)) ** 2) < _FAINTEST**2:
        return 0.0, 0.0
    are_few = follows.sum() < _MANY_PAIRS
    hint = (visits * np.roll(visits, 1))[follows].sum() / (math.sqrt(follows.sum()) * np.mean(visits**2))
    if hint < _HINT and not are_few:
        return _LOG_ODDS, 0.0

    rows, prior = fit.rows * fit.trust[:, None], fit.posterior.space.prior
    other_rows = np.delete(rows, timeline.positions, axis=0)
    axes = whitener(other_rows, fit.prior_precision)
    columns = np.column_stack([rows @ axes, residuals])[None]
    white = columns[0, timeline.positions]
    # The slope of the cost of all else. It is not that of these residuals turned round, though the fit is an
    # optimum: where the noise grows with the model's value, its width pulls too.
    of_prior = prior.sd * prior.gradient(fit.point[None])[0]
    pull = (of_prior - np.delete(residuals, timeline.positions) @ other_rows) @ axes
    stated = not any(s.form.absolute_varies or s.form.relative_varies for s in stretches)
    usual_gap = np.median(timeline.gaps[follows])
    times = 2 ** ((round(2 * math.log2(usual_gap)) + _HALF_OCTAVES) / 2)
    evidence = special.log_softmax(-_LEANING * usual_gap / times)
    narrows = np.empty(len(times), bool)
    for k, time in enumerate(times):
        drift, whitened = Drift(timeline, time), columns.copy()
        drift.whiten(whitened)
        evidence[k] += _log_evidence(whitened[0, timeline.positions], pull, stated) - drift.log_widths.sum()
        narrows[k] = _information(whitened[0, timeline.positions]) > _information(white)
    log_factor = special.logsumexp(evidence) - _log_evidence(white, pull, stated)
    # The median stands for all the likely times: its intervals hold as often as those of their mixture.
    median = np.searchsorted(np.cumsum(special.softmax(evidence)), 0.5)
    log_factor += -_NARROWING_DOUBT if narrows[median] else _BENEFIT_OF_THE_DOUBT * (stated and are_few)
    return float(log_factor), float(times[median])


def _information(columns: Floats) -> float:
    """What these readings tell of the unknowns, in nats. The columns are as for `_log_evidence`."""
    rows = columns[:, :-1]
    return 0.5 * float(np.linalg.slogdet(np.eye(rows.shape[1]) + rows.T @ rows)[1])


def _clear_of_limits(fit: Residuals, stretches: Sequence[Stretch]) -> Bools:
    """Near a detection limit only the readings on one side of it are numbers, so they all err alike."""
    clear, observer = np.ones(len(fit.errors), bool), fit.posterior.observer
    limits = defaultdict(list)
    for other in (other for other in fit.positions if other.censored):
        innermost = other.values.max() if other.censored < 0 else other.values.min()
        limits[other.owner, other.series].append((other.censored, innermost))
    for stretch in stretches:
        for side, limit in limits[stretch.owner, stretch.series]:
            expected = observer.expected(fit.values[None], stretch)
            distance = side * stretch.series.noise.kind.residual(np.array([limit]), expected)[0]
            clear[fit.positions[stretch]] &= distance > _CLEAR
    return clear


def _log_evidence(columns: Floats, pull: Floats, stated: bool) -> float:
    """Of independent residuals (the last column), with rows (the others) in which all else has precision 1.

    Where the noise's size is `stated`, that is as likely as all other sizes together.
    """
    rows, residuals = columns[:, :-1], columns[:, -1]
    curvatures, axes = np.linalg.eigh(rows.T @ rows)
    precisions = np.append(_SIZES, 1.0)[:, None] ** -2
    slopes = precisions * (residuals @ rows @ axes) - pull @ axes
    curvatures = 1 + precisions * np.maximum(curvatures, 0)
    each = 0.5 * (len(residuals) * np.log(precisions) - precisions * (residuals @ residuals))[:, 0]
    each += 0.5 * (slopes**2 / curvatures - np.log(curvatures)).sum(axis=1)
    weights = np.append(np.full(len(_SIZES), 1 / len(_SIZES)), stated) / (1 + stated)
    return float(special.logsumexp(each, b=weights))
