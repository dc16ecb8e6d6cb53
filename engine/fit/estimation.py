"""Estimation alone: the best fit to the data in hand, for as long as the clock allows."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from engine.fit.effort import default_members, sampling_seconds
from engine.fit.learner import spread
from engine.fit.local import Objective, Stopping, descend
from engine.fit.posterior import Posterior
from engine.fit.search import CooperativeSearch, first_guesses
from engine.fit.summary import summarise
from engine.record.reports import Summary
from engine.record.settings import Settings
from engine.workers.executor import Work

_PATIENCE = 20  # epochs without gain, and half as many more as have been run
_MOST_WORK = 600.0  # counted seconds, where no time is given
_MOST_MEMBERS = 2_000
_SAMPLING_SHARE = 0.3
_POLISH_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Estimate:
    values: dict[str, float]
    nllh: float


class Estimation:
    """With `seconds` it searches for so long, and the result depends on the machine. With none it searches
    until it stops gaining, and a seed gives the same result every time."""

    def __init__(self, posterior: Posterior, seed: int, work: Work, seconds: float | None = None) -> None:
        self._started, self._seed, self._work, self._seconds = time.monotonic(), seed, work, seconds
        self._search = CooperativeSearch(posterior, first_guesses(posterior), (seed,), work, centred=False)
        self._members = min(default_members(self._search.cost), _MOST_MEMBERS)
        self.sampling_seconds = sampling_seconds(self._search.cost, self._members) / work.executor.workers

    @property
    def has_time_to_sample(self) -> bool:
        return self._seconds is None or self.sampling_seconds <= _SAMPLING_SHARE * self._seconds

    def best_fit(self, until: float = -math.inf, then_sample: bool = False) -> Estimate:
        """Stops early at a negative log-likelihood of `until`."""
        search, polished = self._search, math.inf
        allowed = math.inf if self._seconds is None else self._seconds - then_sample * self.sampling_seconds
        searching = (1 - _POLISH_SHARE) * allowed
        while True:
            spent, patience = time.monotonic() - self._started, _PATIENCE + search.epochs / 2
            search.advance(spent / allowed or search.idle_epochs / patience, searching - spent)
            if self._seconds is None:
                done = search.idle_epochs >= patience or search.seconds_of_work > _MOST_WORK
            else:
                done = time.monotonic() - self._started > searching
            if done or (search.best.costs[0] < polished and self._nllh_so_far() < until + 1):
                polished = search.best.costs[0]
                found = self._polish(self._started + allowed)
                if done or found.nllh <= until:
                    return found

    def summary(self, best: Estimate) -> Summary:
        """The version space's intervals, around the best fit."""
        settings = Settings(version_space=self._members)
        belief = spread(self._search, settings, (self._seed, 0), self._work)
        summary = summarise(self._search.objective.posterior, belief).summary
        for each in summary["parameters"]:
            each["estimate"] = best.values[each["name"]]
        summary["estimate"], summary["nllh"] = best.values, best.nllh
        return summary

    def _nllh_so_far(self) -> float:
        posterior = self._search.objective.posterior
        vector = posterior.space.vectors(self._search.best.points[:1])
        return float(posterior.negative_log_likelihood(vector, posterior.accuracy)[0])

    def _polish(self, deadline: float) -> Estimate:
        working = self._search.objective.posterior
        rough = working.accuracy
        fine = replace(rough, rtol=max(rough.rtol / 1e4, 1e-11), atol=rough.atol / 1e5, max_steps=500_000)
        stopping = Stopping(tolerance=1e-5, steps=200, deadline=deadline)
        descent = descend(Objective(working.tuned(fine)), self._search.best.points[:1], stopping, damping=1.0)
        vector = working.space.vectors(descent.points)
        nllh = working.negative_log_likelihood(vector, fine if np.isfinite(descent.costs[0]) else rough)[0]
        return Estimate(dict(zip(working.names, vector[0].tolist(), strict=True)), float(nllh))
