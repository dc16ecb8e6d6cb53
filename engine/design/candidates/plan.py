"""Ways to spend a whole budget without waiting for results: by gain per credit, then by exchanges."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats
from engine.design.candidates.budget import Spending, StockedQuote, per_credit
from engine.design.criteria.criterion import Criterion
from engine.design.tasks import share_out
from engine.workers.executor import Executor

MOST_PLANNED = 40  # purchases; what lies beyond them is too far off to matter
NO_GAIN = 1e-9
_REFRESHED = 8
_PASSES = 3


@dataclass(frozen=True, eq=False)
class DesignSpace:
    """Move k has the offer `offers[k]`. A plan costs at most `money`, and has at most `most` moves."""

    criterion: Criterion
    offers: Sequence[StockedQuote]
    money: float
    most: int = MOST_PLANNED

    @property
    def moves(self) -> list[int]:
        return list(range(len(self.offers)))

    def budget(self, bought: Iterable[int] = ()) -> Spending:
        return Spending(self.offers, self.money, bought)

    def reward(self, bought: Sequence[int]) -> float:
        return float(self.criterion.rewards([()], bought)[0])

    def worth(self, moves: Sequence[int], bought: Sequence[int] = ()) -> Floats:
        """The gain per credit of each move, on top of those bought."""
        rewards, budget = (
            self.criterion.rewards([(), *((move,) for move in moves)], bought),
            self.budget(bought),
        )
        gains = rewards[1:] - rewards[0]
        return self.per_credit(np.where(gains > NO_GAIN, gains, 0), [budget.price(move) for move in moves])

    def usefulness(self, moves: Sequence[int], bought: Sequence[int]) -> Floats:
        """What would be lost per credit by giving back each of these moves, which are among those bought."""
        rewards = self.criterion.rewards([(), *((~move,) for move in moves)], bought)
        return self.per_credit(rewards[0] - rewards[1:], self.refunds(bought, moves))

    def per_credit(self, gains: Floats, prices: Sequence[float]) -> Floats:
        return per_credit(gains, prices, self.money)

    def refunds(self, bought: Sequence[int], moves: Sequence[int]) -> list[float]:
        """For giving back each of these moves alone."""
        if not any(self.offers[move].setups for move in moves):
            return [self.offers[move].price for move in moves]
        left = self.budget(bought).left
        return [self.budget(without(bought, [move])).left - left for move in moves]


def without(bought: Sequence[int], moves: Iterable[int]) -> list[int]:
    """Less one purchase for each of the moves that is among them."""
    kept = list(bought)
    for move in moves:
        if move in kept:
            kept.remove(move)
    return kept


def ranked(scores: Floats | Sequence[float]) -> list[int]:
    """The places of the scores, the highest first."""
    return np.argsort(np.negative(scores), kind="stable").tolist()


def by_turns(rankings: Sequence[Sequence[int]]) -> list[int]:
    """The first of each ranking, then the second of each, and so on."""
    return list(dict.fromkeys(np.array(rankings).T.ravel().tolist()))


def fill(space: DesignSpace, start: Sequence[int] = (), among: Sequence[int] | None = None) -> list[int]:
    """Adds the move with the best gain per credit while there is one. Gains seldom grow as more is bought,
    so only the leading ones are worked out again (Minoux's lazy greedy rule)."""
    budget = space.budget(start)
    moves = np.array(budget.allowed(space.moves if among is None else among), int)
    worth = space.worth(moves.tolist(), start) if len(moves) else np.empty(0)
    fresh = np.ones(len(moves), bool)
    while len(moves) and len(budget.moves) < space.most:
        order = np.argsort(-worth, kind="stable")
        if not fresh[order[0]] or (worth[order[0]] == 0 and not fresh.all()):
            stale = order[~fresh[order]][: max(_REFRESHED, int(fresh.sum()))]
            worth[stale], fresh[stale] = space.worth(moves[stale].tolist(), budget.moves), True
            continue
        if worth[order[0]] == 0:
            break
        budget.add(int(moves[order[0]]))
        allowed = np.array(list(map(budget.allows, moves.tolist())), bool)
        moves, worth, fresh = moves[allowed], worth[allowed], np.zeros(allowed.sum(), bool)
    return budget.moves


def in_buying_order(space: DesignSpace, bought: Sequence[int], moves: Sequence[int], count: int) -> list[int]:
    """The first few, the most telling first, so that dearer and more doubtful ones wait for more results."""
    waiting, ordered = list(moves), list[int]()
    while waiting and len(ordered) < count:
        distinct = list(dict.fromkeys(waiting))
        ordered.append(distinct[int(space.worth(distinct, [*bought, *ordered]).argmax())])
        waiting.remove(ordered[-1])
    return [*ordered, *waiting]


def best_plan(space: DesignSpace, trials: int, executor: Executor) -> list[int]:
    """From the greedy plan, tries promising moves in place of whatever each makes least useful."""
    best = fill(space)
    reward, trying = space.reward(best), ranked(space.worth(space.moves, best))[:trials]
    for _ in range(_PASSES):
        found = share_out(executor, _with_move, (space,), [(best, move) for move in trying])
        rewards = [own for _, own in found]
        if max(rewards, default=0) <= reward + NO_GAIN:
            break
        order = ranked(rewards)
        best, reward = found[order[0]]
        trying = [trying[k] for k in order[1 : 2 + len(order) // 2]]
    return best


def _with_move(space: DesignSpace, task: tuple[list[int], int]) -> tuple[list[int], float]:
    """The plan with room made for the move, and its reward."""
    plan, move = task
    offer, kept = space.offers[move], list(plan)
    if kept.count(move) >= offer.stock:
        return plan, -np.inf
    while kept and not (space.budget([*kept, move]).feasible and len(kept) < space.most):
        spare = list(dict.fromkeys(kept))
        if not space.budget(kept).in_stock(move):
            spare = [other for other in spare if space.offers[other].stock_name == offer.stock_name]
        kept.remove(spare[int(space.usefulness(spare, [*kept, move]).argmin())])
    plan = fill(space, [*kept, move])
    return plan, space.reward(plan)
