"""How far a verdict on the models is, in nats, after the simulated results of some purchases.

A sequential test ends when a model's log-odds reach A. By Wald's identity, its cost is the log-odds that the
true model has still to gain, over the rate at which money buys them. The mean over which model is true is

    distance = (2 a - 1) A - Σ p ln(p / (1 - p)) + overshoot    for a = decide_at and A = ln(a / (1 - a)),

and 0 once a model has passed. So evidence beyond the threshold is worth nothing, and a purchase that ends the
matter is worth more than one that just falls short.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.design.criteria.results import Table
from engine.design.criteria.simulated import SimulatedCriterion

Repeat = tuple[int, int]  # a move, and which of its simulated results
_OVERSHOOT = 2.0  # nats by which the last result passes A: about half of what a telling one gains
_LEAST_TO_GO = 0.1  # nats, for a leader that has passed A by less than its Monte Carlo error
_LOG_WEIGHTS = (-40, 35)  # a product of two then stays within single precision
_FEWEST_TO_JUDGE = 2  # particles' worth of weight
_SCENARIOS_AT_ONCE = 8  # so that the weights stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Prospect:
    """By scenario, along the last axis: the `distance` left, and the chance that the verdict is `open`."""

    distance: Floats
    open: Floats


class VerdictDistance:
    """`probabilities` are the rivals' own. The particles overstate the unlikely ones, so they are weighed."""

    def __init__(self, simulated: SimulatedCriterion, probabilities: Floats, decide_at: float) -> None:
        self._simulated, particles = simulated, simulated.particles
        probabilities, rivals = probabilities / probabilities.sum(), particles.rivals
        self._weights = probabilities / np.bincount(rivals)  # of one particle of each rival
        ends = np.searchsorted(rivals, range(len(probabilities) + 1))
        self._of_model = [slice(*pair) for pair in pairwise(ends)]
        self._true = rivals[particles.scenarios]
        self.chances: Floats = (probabilities / np.bincount(self._true))[self._true]  # of the scenarios
        self._threshold = max(special.logit(decide_at), special.logit(probabilities.max()) + _LEAST_TO_GO)
        self.now = float(self._distance(probabilities))

    def _distance(self, probabilities: Floats) -> Floats:
        """The first axis is the model."""
        log_odds = special.logit(np.clip(probabilities, 1e-15, 1 - 1e-15))
        at_threshold = np.tanh(self._threshold / 2) * self._threshold
        to_go = at_threshold - (probabilities * log_odds).sum(axis=0)
        return np.where(log_odds.max(axis=0) < self._threshold, np.maximum(to_go, 0) + _OVERSHOOT, 0)

    def after(self, paths: Sequence[Sequence[Repeat]], last: Sequence[Repeat | None]) -> Prospect:
        """[path, last, scenario], once each path's results are in, and then each of the `last`, if any."""
        distance, true_weight = np.empty((2, len(self._true), len(paths), len(last)))
        for start in range(0, len(self._true), _SCENARIOS_AT_ONCE):
            rows = slice(start, start + _SCENARIOS_AT_ONCE)
            distance[rows], true_weight[rows] = self._reweighted(paths, last, rows)
        distance, true_weight = np.moveaxis(distance, 0, -1), np.moveaxis(true_weight, 0, -1)
        # Results too sharp for any particle but the truth would seem to decide anything. Those are judged
        # by a regression of the model on the results.
        sharp = np.minimum(_FEWEST_TO_JUDGE * true_weight, 1)
        sets = [[move for move, _ in filter(None, [*path, end])] for path in paths for end in last]
        doubt = self._simulated.matched.doubt_left(sets).reshape(len(paths), len(last), 1)
        return Prospect(
            (1 - sharp) * distance + sharp * doubt * self.now, (1 - sharp) * (distance > 0) + sharp * doubt
        )

    def _reweighted(
        self, paths: Sequence[Sequence[Repeat]], last: Sequence[Repeat | None], rows: slice
    ) -> tuple[Floats, Floats]:
        """[scenario, path, last] each: the distance, and the truth's share of all the weight.

        A particle's likelihood is the path's times the last result's, so one product of matrices sums a
        model's particles for all their pairs.
        """
        before = self._likelihoods(paths, rows, self._simulated.base[rows])
        after = self._likelihoods([[end] if end else [] for end in last], rows, 0).transpose(0, 2, 1)
        masses = np.array([before[..., own] @ after[:, own] for own in self._of_model], float)
        true = self._true[rows]
        masses[true, np.arange(len(true))] += 1  # the truth's own likelihood ratio
        masses *= self._weights[:, None, None, None]
        total = masses.sum(axis=0)
        return self._distance(masses / total), self._weights[true, None, None] / total

    def _likelihoods(self, paths: Sequence[Sequence[Repeat]], rows: slice, base: Table | int) -> Table:
        """[scenario, path, particle], over the truth's."""
        results = self._simulated.results
        logs = np.empty((len(paths), len(self._true[rows]), len(self._simulated.particles)), np.float32)
        logs[:] = base
        for table, path in zip(logs, paths, strict=True):
            for move, repeat in path:
                table += results[move].log_ratios[repeat][rows]
        return np.exp(np.clip(logs, *_LOG_WEIGHTS, out=logs), out=logs).transpose(1, 0, 2)
