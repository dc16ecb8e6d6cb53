"""The cheapest set of experiments that is expected to meet the goals.

It is a covering problem. The shortfall, Σ max(0, ln(error / goal)), is brought to 0 by gain per credit
(Wolsey 1982), and then the same is tried with less money for as long as it works.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import limits
from engine.arrays import Floats, Ints
from engine.design import effort
from engine.design.candidates.plan import DesignSpace, best_plan, fill, without
from engine.design.criteria.criterion import Change, Criterion
from engine.questions.outlook import GoalErrors, Outlook
from engine.record.reports import GoalReport

_MOST_CUTS = 12
_CHEAPER = 1 - 1e-9
_AGREED = 0.05  # in the logarithm of an error


class Shortfall(Criterion):
    """Its reward is the shortfall, negated."""

    def __init__(self, inner: Criterion, errors_of: Callable[[Sequence[Change]], Floats], goals: Floats):
        self.aim, self.quantities, self.scenario_count = inner.aim, inner.quantities, inner.scenario_count
        self._inner, self._errors_of, self._goals = inner, errors_of, goals

    def errors(self, changes: Sequence[Change], held: Change = (), scenarios: Ints | None = None) -> Floats:
        return self._inner.errors(changes, held, scenarios)

    def rewards(self, changes: Sequence[Change], held: Change = ()) -> Floats:
        sets = [
            without([*held, *(move for move in change if move >= 0)], (~move for move in change if move < 0))
            for change in changes
        ]
        return -np.log(np.maximum(self._errors_of(sets) / self._goals, 1)).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Cover:
    """If it does not meet the goals, it is the plan that comes nearest."""

    space: DesignSpace
    moves: list[int]
    errors: GoalErrors

    @property
    def is_met(self) -> bool:
        return self.space.reward(self.moves) == 0

    @property
    def price(self) -> float:
        return price_of(self.space, self.moves)


def cheapest_cover(outlook: Outlook, space: DesignSpace, reports: Mapping[str, GoalReport]) -> Cover:
    """By the linear value, or where the simulated results do not bear that out, by those."""
    errors = GoalErrors(outlook, {name: report for name, report in reports.items() if not report["met"]})
    goals = np.array([reports[name]["goal"] for name in errors.names])
    smooth, expected = (
        replace(space, criterion=Shortfall(outlook.criterion, each, goals), most=limits.PLANNED_PURCHASES)
        for each in (errors.smooth, errors.expected)
    )
    first = Cover(expected, _cheapest(smooth, outlook), errors)
    apart = np.log((errors.smooth([first.moves]) + 1e-300) / (errors.expected([first.moves]) + 1e-300))
    if np.abs(apart).max(initial=0) < _AGREED and first.is_met == (smooth.reward(first.moves) == 0):
        return first
    second = Cover(expected, _cheapest(expected, outlook, fill(expected, first.moves)), errors)
    return max(first, second, key=lambda cover: (expected.reward(cover.moves), -cover.price))


def price_of(space: DesignSpace, moves: Sequence[int]) -> float:
    setups = {setup for move in moves for setup in space.offers[move].setups}
    return sum(space.offers[move].price for move in moves) + sum(price for _, price in setups)


def with_money(space: DesignSpace, money: float) -> DesignSpace:
    """What is then too dear is out of stock."""
    budget = replace(space, money=money).budget()
    offers = [each if budget.allows(k) else replace(each, stock=0) for k, each in enumerate(space.offers)]
    return replace(space, offers=offers, money=money)


def _cheapest(space: DesignSpace, outlook: Outlook, known: Sequence[int] | None = None) -> list[int]:
    valuation = outlook.valuation

    def best_for(money: float) -> list[int]:
        poorer = with_money(space, money)
        if space.reward(greedy := fill(poorer)) == 0:
            return greedy
        return best_plan(poorer, effort.exchange_trials(valuation.size, len(greedy)), valuation.executor)

    best = list(known) if known is not None and space.reward(known) == 0 else best_for(space.money)
    if space.reward(best) < 0:
        return best
    for _ in range(_MOST_CUTS):
        best = _pruned(space, best)
        if not (price := price_of(space, best)) or space.reward(cheaper := best_for(_CHEAPER * price)) < 0:
            break
        best = cheaper
    return _pruned(space, best)


def _pruned(space: DesignSpace, moves: list[int]) -> list[int]:
    """Gives back the dearest move that the goals can do without, while there is one."""
    while distinct := list(dict.fromkeys(moves)):
        rewards = space.criterion.rewards([(~move,) for move in distinct], moves)
        if not (spare := [move for move, reward in zip(distinct, rewards, strict=True) if reward == 0]):
            break
        moves = without(moves, [spare[int(np.argmax(space.refunds(moves, spare)))]])
    return moves
