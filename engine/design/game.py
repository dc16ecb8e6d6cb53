"""The one-player game that the tree searches.

A path is worth the reward of a whole portfolio: the path, and then the plan for as long as the money lasts.
So a dear experiment is weighed against what the same credits would buy otherwise.
"""

from collections.abc import Sequence

import numpy as np

from engine.design.market import Basket
from engine.design.portfolio import MOST_PLANNED, Portfolio, Shop, losses
from engine.design.tree import Path

_SPARES = 12


class Game:
    def __init__(self, shop: Shop, plan: Portfolio, horizon: int, step_budget: float) -> None:
        self.horizon, self._offers, self._budget, self._step_budget = (
            horizon,
            shop.offers,
            shop.budget,
            step_budget,
        )
        self._held = shop.after(plan.moves)
        self._known: dict[tuple[int, ...], float] = {}  # many paths lead to one portfolio
        self._plan = [plan.moves[k] for k in np.argsort(-losses(shop, self._held, plan.moves), kind="stable")]
        every = list(range(len(shop.offers)))
        worth = shop.worth(self._held, shop.basket(plan.moves), every)
        ranked = [move for move in np.argsort(-worth, kind="stable").tolist() if move not in plan.moves]
        self.order = [*dict.fromkeys(self._plan), *ranked]
        cheapest = sorted(ranked, key=lambda move: shop.offers[move].price)
        self._spares = [*ranked[:_SPARES], *cheapest[: _SPARES // 3]]
        # Paths differ by a fraction of what one purchase gains.
        self.scale = max(plan.reward / max(len(plan.moves), 1) / 8, 1e-9)

    def moves(self, path: Path) -> list[int]:
        """The legal moves after a path, the most promising first."""
        if len(path) >= self.horizon:
            return []
        return Basket(self._offers, self._step_budget, path).allowed(self.order)

    def portfolio(self, path: Path) -> list[int]:
        change = self._change(path)
        kept = list(self._plan)
        for move in change:
            if move < 0:
                kept.remove(~move)
        return [*kept, *(move for move in change if move >= 0)]

    def rewards(self, paths: Sequence[Path]) -> list[float]:
        changes = [self._change(path) for path in paths]
        new = list({change: None for change in changes if change not in self._known})
        self._known.update(zip(new, self._held.rewards(new).tolist(), strict=True))
        return [self._known[change] for change in changes]

    def _change(self, path: Path) -> tuple[int, ...]:
        """How the path's portfolio differs from the plan."""
        basket, added, dropped = Basket(self._offers, self._budget, path), list(path), []
        for move in self._plan:
            if move in added:
                added.remove(move)
            elif basket.allows(move) and len(basket.moves) < MOST_PLANNED:
                basket.add(move)
            else:
                dropped.append(~move)
        for move in basket.allowed(self._spares) if dropped else ():
            if basket.allows(move) and len(basket.moves) < MOST_PLANNED:
                basket.add(move)
                added.append(move)
        return (*sorted(added), *dropped)
