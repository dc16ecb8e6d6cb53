"""Estimation alone, outside a run: the best fit to the data in hand, and the posterior around it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from engine.fit.belief import Belief
from engine.fit.effort import Effort, default_members, sampling_seconds
from engine.fit.learner import believe, learn
from engine.fit.point_estimate import PointSearch
from engine.fit.posterior import Posterior
from engine.fit.summary import summarise
from engine.record.reports import Outlier, Summary
from engine.record.settings import Settings
from engine.workers.executor import Work

_SAMPLING_SHARE = 0.5  # of a time that is given, at most
_MARGIN = 4.0  # on the usual time for sampling: some posteriors take that much longer
_LEAST_SHARE = 0.3  # of the usual time, under which sampling is not worth starting
_EFFICIENCY = 0.5  # counted seconds that a core does in a second, with all that surrounds the sampling


@dataclass(frozen=True, eq=False)
class Estimation:
    """There is no `summary` where the time allowed is far less than `sampling_seconds`."""

    best_fit: dict[str, float]
    nllh: float
    outliers: list[Outlier]
    summary: Summary | None
    sampling_seconds: float

    @classmethod
    def of(cls, summary: Summary, sampling_seconds: float = 0.0) -> "Estimation":
        return cls(summary["best_fit"], summary["nllh"], summary["outliers"], summary, sampling_seconds)


def estimate(posterior: Posterior, seed: int, work: Work, seconds: float | None = None) -> Estimation:
    """With `seconds` the result depends on the machine. With none, a seed gives the same one every time."""
    if posterior.space.is_of_subjects:
        effort = Effort(
            most_seconds=(seconds or math.inf) * _SAMPLING_SHARE * _EFFICIENCY * work.executor.workers
        )
        belief = learn(posterior, None, Settings(), (seed,), work, effort)
        return Estimation.of(summarise(posterior, at_the_best_fit(posterior, belief)).summary)
    point_search = PointSearch(posterior, seed, work, seconds)
    search, speed = point_search.search, _EFFICIENCY * work.executor.workers
    usual = sampling_seconds(search.cost, default_members(search.cost)) / speed
    reserve = math.inf if seconds is None else min(_MARGIN * usual, _SAMPLING_SHARE * seconds)
    samples = reserve >= _LEAST_SHARE * usual
    settled, best = point_search.run(reserve if samples and seconds else 0.0)
    outliers = settled.noise.get("outliers", [])
    if not samples:
        values = dict(zip(posterior.names, best.vector.tolist(), strict=True))
        return Estimation(values, best.nllh, outliers, None, usual)

    effort = Effort(most_seconds=reserve * speed)
    belief = believe(settled, search.cost, search.progress(), None, Settings(), (seed, 2), work, effort)
    return Estimation.of(summarise(posterior, at_the_best_fit(posterior, belief)).summary, usual)


def at_the_best_fit(posterior: Posterior, belief: Belief) -> Belief:
    # At the mode a wide spread makes results' deviations cheap, so there the members know the spread better.
    wide = [v.spread_name for v in posterior.problem.variations if v.level == "result"]
    shown = np.where(np.isin(belief.names, wide), belief.estimate, belief.best_fit)
    return replace(belief, estimate=shown)
