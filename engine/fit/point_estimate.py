"""The search for the best fit alone, for as long as it gains or the clock allows."""

import math
import time

from engine.fit.accuracy import vouched_accuracy
from engine.fit.likelihood.settle import Settled, settle
from engine.fit.optimise.best_fit import BestFit, best_fit
from engine.fit.optimise.cooperative import CooperativeSearch, first_guesses
from engine.fit.posterior import Posterior
from engine.workers.executor import Work

_PATIENCE = 20  # epochs without gain, and half as many more as have been run
_MOST_WORK = 600.0  # counted seconds, where no time is given
_SEARCH_SHARE, _SETTLING_SHARE = 0.9, 0.95  # of the time, by which each ends; the rest is for the last digits


class PointSearch:
    """With `seconds` it searches for so long, and the result depends on the machine. With none it searches
    until it stops gaining, and a seed gives the same result every time."""

    def __init__(self, posterior: Posterior, seed: int, work: Work, seconds: float | None = None) -> None:
        self._started, self._seed, self._work, self._seconds = time.time(), seed, work, seconds
        self.search = CooperativeSearch(posterior, first_guesses(posterior), (seed,), work, centred=False)

    def run(self, reserve: float = 0.0) -> tuple[Settled, BestFit]:
        """Leaves `reserve` of the seconds unused."""
        allowed = math.inf if self._seconds is None else self._seconds - reserve
        while not self._advance(_SEARCH_SHARE * allowed):
            pass
        self.search.conclude()
        posterior, found = self.search.objective.posterior, self.search.best
        best = posterior.space.vectors(found.points[:1])
        posterior = posterior.tuned(vouched_accuracy(posterior.observer, best, posterior.accuracy))
        settled = settle(
            posterior, found, (self._seed, 1), self._work, self._started + _SETTLING_SHARE * allowed
        )
        return settled, best_fit(settled.posterior, (settled.optima + found).points, self._started + allowed)

    def reach(self, nllh: float) -> BestFit:
        """For a race: stops as soon as the stated likelihood is so good, or else when the time is up."""
        search, polished = self.search, math.inf
        while True:
            done = self._advance(self._seconds or math.inf)
            posterior, best = search.objective.posterior, search.best.best(1)
            so_far = posterior.negative_log_likelihood(
                posterior.space.vectors(best.points), posterior.accuracy
            )
            if done or (best.costs[0] < polished and so_far[0] < nllh + 1):
                polished, found = best.costs[0], best_fit(posterior, best.points)
                if done or found.nllh <= nllh:
                    return found

    def _advance(self, allowed: float) -> bool:
        """One epoch. True if it was the last."""
        search, patience = self.search, _PATIENCE + self.search.epochs / 2
        spent = (time.time() - self._started) / allowed
        search.advance(spent or search.idle_epochs / patience, self._started + allowed)
        if self._seconds is None:
            return search.idle_epochs >= patience or search.seconds_of_work > _MOST_WORK
        return time.time() - self._started > allowed
