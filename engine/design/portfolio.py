"""Ways to spend a whole budget: greedily by gain per credit, and then improved by exchanges."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.design.criterion import Criterion
from engine.design.market import Basket, Offer
from engine.workers.executor import Executor

MOST_PLANNED = 40  # purchases; what lies beyond them is too far off to matter
NO_GAIN = 1e-9
_REFRESHED = 24
_PASSES = 3
_TRIALS_PER_TASK = 6


@dataclass(frozen=True, eq=False)
class Shop:
    criterion: Criterion
    offers: Sequence[Offer]
    budget: float

    def basket(self, moves: Iterable[int] = ()) -> Basket:
        return Basket(self.offers, self.budget, moves)

    def after(self, moves: Sequence[int]) -> Criterion:
        return self.criterion.after(moves)

    def worth(self, criterion: Criterion, basket: Basket, moves: Sequence[int]) -> Floats:
        """Gain per credit of each move, on top of the basket, whose information `criterion` holds."""
        now, *rewards = criterion.rewards([(), *((move,) for move in moves)])
        gains = np.array(rewards) - now
        return self.per_credit(np.where(gains > NO_GAIN, gains, 0), [basket.price(move) for move in moves])

    def per_credit(self, gains: Floats, prices: Sequence[float]) -> Floats:
        return gains / np.maximum(prices, 1e-9 * self.budget + 1e-100)


@dataclass(frozen=True, eq=False)
class Portfolio:
    moves: tuple[int, ...]
    reward: float


def fill(
    shop: Shop, start: Sequence[int] = (), criterion: Criterion | None = None, most: int = MOST_PLANNED
) -> list[int]:
    """Adds the move with the best gain per credit while there is one. Gains seldom grow as more is bought,
    so only the leading ones are worked out again."""
    basket, criterion = shop.basket(start), criterion or shop.after(start)
    moves = np.array(basket.allowed(range(len(shop.offers))), int)
    worth = shop.worth(criterion, basket, moves.tolist()) if len(moves) else np.empty(0)
    fresh = np.ones(len(moves), bool)
    while len(moves) and len(basket.moves) < most:
        order = np.argsort(-worth, kind="stable")
        if not fresh[order[0]] or (worth[order[0]] == 0 and not fresh.all()):
            stale = order[~fresh[order]][:_REFRESHED]
            worth[stale], fresh[stale] = shop.worth(criterion, basket, moves[stale].tolist()), True
            continue
        if worth[order[0]] == 0:
            break
        chosen = int(moves[order[0]])
        basket.add(chosen)
        criterion = criterion.after((chosen,))
        allowed = np.isin(moves, basket.allowed(moves.tolist()))
        moves, worth, fresh = moves[allowed], worth[allowed], np.zeros(allowed.sum(), bool)
    return basket.moves


def in_buying_order(shop: Shop, moves: Sequence[int]) -> list[int]:
    """The most telling first, so that the dearer and more doubtful ones are decided with more in hand."""
    waiting, basket, criterion = list(moves), shop.basket(), shop.criterion
    while waiting:
        basket.add(waiting.pop(int(shop.worth(criterion, basket, waiting).argmax())))
        criterion = criterion.after(basket.moves[-1:])
    return basket.moves


def losses(shop: Shop, criterion: Criterion, moves: Sequence[int]) -> Floats:
    """What giving each move back would lose per credit refunded. `criterion` holds them all."""
    now, *without = criterion.rewards([(), *((~move,) for move in moves)])
    if any(shop.offers[move].setups for move in moves):
        left = shop.basket(moves).left
        refunds = [shop.basket([*moves[:k], *moves[k + 1 :]]).left - left for k in range(len(moves))]
    else:
        refunds = [shop.offers[move].price for move in moves]
    return shop.per_credit(now - np.array(without), refunds)


def optimise(shop: Shop, trials: int, executor: Executor) -> Portfolio:
    """From the greedy portfolio, tries promising moves in place of whatever each makes least useful."""
    best = _valued(shop, fill(shop))
    worth = shop.worth(shop.after(best.moves), shop.basket(best.moves), range(len(shop.offers)))
    trying = np.argsort(-worth, kind="stable")[:trials].tolist()
    for _ in range(_PASSES):
        tasks = [(best, trying[k : k + _TRIALS_PER_TASK]) for k in range(0, len(trying), _TRIALS_PER_TASK)]
        rewards = [each.reward for found in executor.map(_try_each, (shop,), tasks) for each in found]
        ranked = [trying[k] for k in np.argsort(rewards, kind="stable")[::-1]]
        before = best
        for move in ranked[: min(trials // 12, int(np.sum(np.array(rewards) > best.reward + NO_GAIN)))]:
            best = max(best, *_try_each(shop, (best, [move])), key=lambda each: each.reward)
        if best is before:
            break
        trying = ranked[: max(trials // 4, len(ranked) // 2)]
    return best


def _valued(shop: Shop, moves: Sequence[int]) -> Portfolio:
    return Portfolio(tuple(moves), float(shop.criterion.rewards([moves])[0]))


def _try_each(shop: Shop, task: tuple[Portfolio, list[int]]) -> list[Portfolio]:
    portfolio, moves = task
    held = shop.after(portfolio.moves)
    return [_with_move(shop, portfolio, held, move) for move in moves]


def _with_move(shop: Shop, portfolio: Portfolio, held: Criterion, move: int) -> Portfolio:
    kept, criterion, name = list(portfolio.moves), held.after((move,)), shop.offers[move].stock_name
    if kept.count(move) >= shop.offers[move].stock:
        return replace(portfolio, reward=-np.inf)
    while kept and not (shop.basket([*kept, move]).feasible and len(kept) < MOST_PLANNED):
        loss = losses(shop, criterion, [*kept, move])[:-1]
        if not shop.basket(kept).in_stock(move):
            loss[[shop.offers[other].stock_name != name for other in kept]] = np.inf
        criterion = criterion.after((~kept.pop(int(loss.argmin())),))
    moves = fill(shop, [*kept, move], criterion)
    return Portfolio(tuple(moves), float(criterion.rewards([moves[len(kept) + 1 :]])[0]))
