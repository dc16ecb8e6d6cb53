"""Which purchase leads to a verdict on the models for the least money.

As in Chernoff's rule, that is the one that gains most log-odds per credit. But while a rival can bend its
unknowns to any one result, it takes two to tell. So a move is rated by the better of itself alone and itself
with the best next move, as in a Gittins index: the distance gained over the money spent, where a scenario
stops paying at its verdict. Longer paths gained nothing in trials, as the best of many is mostly chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.design.candidates.budget import Spending
from engine.design.candidates.plan import fill
from engine.design.criteria.distance import Repeat, VerdictDistance
from engine.design.policies.look_ahead import look_ahead
from engine.design.policies.policy import Choice, Question
from engine.workers.executor import checkpoint

_MOST_PLACES = 8  # of a batch; so many results together are too sharp for the particles
_NEARLY_AS_FAST = 0.8  # of the best rate: about as near as the scenarios can tell
_OUT_OF_REACH = "At the rate of the best experiment now, the money left would not settle which model it is."


@dataclass(frozen=True, eq=False)
class Opening:
    """One move or two, and their `rate` in nats per credit."""

    moves: list[int]
    rate: float


def verdict_first(question: Question, probabilities: Sequence[float], decide_at: float) -> Choice | None:
    """Where the unknowns count too, the tree chooses among the moves that are nearly the fastest."""
    search = VerdictSearch(question, np.array(probabilities), decide_at)
    if question.candidates.space.criterion.aim.learning:
        return look_ahead(replace(question, openings=search.fastest()))
    return search.choice() or look_ahead(question)


class VerdictSearch:
    def __init__(self, question: Question, probabilities: Floats, decide_at: float) -> None:
        self._question, self._space = question, question.candidates.space
        self._simulated, self._looks_ahead = question.candidates.simulated, question.settings().horizon > 1
        self._distance = VerdictDistance(self._simulated, probabilities, decide_at)

    def choice(self) -> Choice | None:
        """None if nothing is seen to bring it nearer."""
        if not (first := self._openings([])):
            return None
        plan = list(first[0].moves)
        while len(plan) < min(self._question.count, _MOST_PLACES) and (more := self._openings(plan)):
            plan += more[0].moves
        rest = replace(self._space, criterion=self._simulated.matched, most=self._question.count)
        notes = [] if self._is_in_reach(first[0]) else [_OUT_OF_REACH]
        return Choice(fill(rest, plan), [opening.moves[0] for opening in first], notes=notes)

    def fastest(self) -> list[int]:
        """The first moves that lose little time, the best first. None do if the money would not last."""
        openings = self._openings([])
        if not openings or not self._is_in_reach(openings[0]):
            return []
        return [each.moves[0] for each in openings if each.rate >= _NEARLY_AS_FAST * openings[0].rate]

    def _is_in_reach(self, best: Opening) -> bool:
        return best.rate * self._space.money >= self._distance.now

    def _openings(self, held: Sequence[int]) -> list[Opening]:
        """For each first move that leads anywhere, the best first. `held` are bought in any case."""
        checkpoint()
        chances, moves = self._distance.chances, self._space.moves
        bought = [(move, held[:place].count(move)) for place, move in enumerate(held)]
        start = self._distance.after([bought], [None]).distance[0, 0]
        firsts = [self._next(held, move, 0) for move in moves]
        prices = self._prices(held, [])
        alone = self._distance.after([bought], firsts)
        gains = (start - alone.distance[0]) @ chances
        rates = self._rates(gains, prices)
        openings = [Opening([move], rate) for move, rate in enumerate(rates.tolist())]
        if self._looks_ahead:
            seconds = [self._next(held, move, 1) for move in moves]
            pairs = self._distance.after([[*bought, first] for first in firsts], seconds)
            for move in np.flatnonzero(np.isfinite(prices)).tolist():
                # A verdict stands once it is reached, whatever the next result would have said.
                is_open = alone.open[0, move]
                left = pairs.distance[move] * np.minimum(is_open / (pairs.open[move] + 1e-300), 1)
                costs = prices[move] + (is_open @ chances + 1e-12) * self._prices(held, [move])
                together = self._rates((start - left) @ chances, costs)
                together[together <= rates] = 0  # there the second move is better alone
                if together.max() > rates[move]:
                    openings[move] = Opening([move, int(together.argmax())], float(together.max()))
        return sorted((each for each in openings if each.rate > 0), key=lambda each: -each.rate)

    def _next(self, held: Sequence[int], move: int, step: int) -> Repeat:
        """Each step has a repeat of its own, so that a move can follow itself with a fresh result."""
        return move, min(held.count(move) + step, len(self._simulated.results[move].log_ratios) - 1)

    def _prices(self, held: Sequence[int], path: Sequence[int]) -> Floats:
        """Of each move after these. It is infinite for one that may not follow, or has no fresh result."""
        space, bought = self._space, [*held, *path]
        spending, step = space.budget(bought), Spending(space.offers, self._question.step_budget, path)
        prices = np.full(len(space.moves), np.inf)
        for move in spending.allowed(step.allowed(space.moves)):
            if bought.count(move) < len(self._simulated.results[move].log_ratios):
                prices[move] = spending.price(move)
        return prices

    def _rates(self, gains: Floats, costs: Floats) -> Floats:
        return self._space.per_credit(gains, costs.tolist())
