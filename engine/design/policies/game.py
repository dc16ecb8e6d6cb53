"""The one-player game that the tree searches.

A move is worth the errors left once all the money is spent: on the path to it, on the move, and then on the
plan for as long as the money lasts. So a dear experiment is weighed against what else the money buys.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.design.candidates.budget import Spending
from engine.design.candidates.plan import ranked, without
from engine.design.candidates.screening import Candidates
from engine.design.policies.outcomes import group_results
from engine.design.policies.tree import Expansion

_SPARES = 12  # moves that may take up money which the plan no longer can
_MOST_MOVES = 40


@dataclass(frozen=True, eq=False)
class Position:
    """`path` has been bought, and `rest` is planned to follow."""

    path: tuple[int, ...]
    rest: tuple[int, ...]


class Game:
    """The first `batch` moves are ordered together, so no result comes between them."""

    def __init__(self, candidates: Candidates, horizon: int, step_budget: float, batch: int) -> None:
        self._space, self._horizon, self._step_budget, self._batch = (
            candidates.space,
            horizon,
            step_budget,
            batch,
        )
        space, plan, simulated = candidates.space, candidates.plan, candidates.simulated
        self._results = [each.components for each in simulated.results]
        self.start = Position((), tuple(plan))
        self._at_root: dict[tuple[int, ...], Floats] = {}
        self.worth_now = space.worth(space.moves)
        others = [move for move in ranked(space.worth(space.moves, plan)) if move not in plan]
        self._moves = list(dict.fromkeys([*ranked(self.worth_now)[:_SPARES], *plan, *others]))[:_MOST_MOVES]
        cheapest = sorted(others, key=lambda move: space.offers[move].price)
        self._spares = [*others[:_SPARES], *cheapest[: _SPARES // 3]]
        self._now = space.criterion.losses_now.mean(axis=2)[:, 0]
        # Moves differ by a fraction of what one purchase gains.
        self.scale = max(space.reward(plan) / max(len(plan), 1) / 4, 1e-9)

    def value(self, losses: Floats) -> Floats:
        return self._space.criterion.aim.value(losses, self._now)

    def moves(self, position: Position) -> list[int]:
        if len(position.path) >= self._horizon:
            return []
        return Spending(self._space.offers, self._step_budget, position.path).allowed(self._moves)

    def expand(self, position: Position, scenarios: Ints) -> Expansion[Position]:
        path, moves = position.path, self.moves(position)
        rest = self._most_useful_first(position, scenarios)
        following = [
            Position((*path, move), self._completed((*path, move), without(rest, [move]))) for move in moves
        ]
        losses = self._losses([(*each.path, *each.rest) for each in following], position, scenarios)
        return Expansion(self._groups(path, scenarios), moves, following, losses)

    def most_telling(self, path: Sequence[int], choices: Sequence[tuple[Ints, list[int]]]) -> list[int]:
        """For each group of scenarios, which of its moves gains most per credit, straight after the path."""
        space, moves = self._space, list({move: None for _, own in choices for move in own})
        losses, found = space.criterion.losses([(), *((move,) for move in moves)], path), []
        for scenarios, own in choices:
            means = losses[:, :, scenarios].mean(axis=2)
            gains = space.criterion.aim.value(means[:, [1 + moves.index(m) for m in own]], means[:, :1])
            found.append(own[space.per_credit(gains, list(map(space.budget(path).price, own))).argmax()])
        return found

    def _losses(self, purchases: Sequence[Sequence[int]], near: Position, scenarios: Ints) -> Floats:
        """[kind of loss, list of purchases, scenario]. Those of the root are kept, since every path that
        keeps to the plan meets them again."""
        sets, held = [tuple(sorted(each)) for each in purchases], [*near.path, *near.rest]
        found = {each: self._at_root[each][:, scenarios] for each in sets if each in self._at_root}
        if new := [each for each in dict.fromkeys(sets) if each not in found]:
            losses = self._space.criterion.losses([_difference(held, each) for each in new], held, scenarios)
            found.update(zip(new, losses.transpose(1, 0, 2), strict=True))
        if not near.path:
            self._at_root.update(found)
        return np.stack([found[each] for each in sets], axis=1)

    def _groups(self, path: tuple[int, ...], scenarios: Ints) -> list[Ints]:
        if len(path) < self._batch:
            return [np.arange(len(scenarios))]
        arrived = path if len(path) == self._batch else path[-1:]
        return group_results(np.hstack([self._results[move][scenarios] for move in dict.fromkeys(arrived)]))

    def _most_useful_first(self, position: Position, scenarios: Ints) -> list[int]:
        """By what these scenarios would lose without each, per credit."""
        held, distinct = [*position.path, *position.rest], list(dict.fromkeys(position.rest))
        if len(distinct) < 2:
            return list(position.rest)
        losses = self._losses([held, *(without(held, [move]) for move in distinct)], position, scenarios)
        values = self.value(losses.mean(axis=2))
        lost = self._space.per_credit(values[0] - values[1:], self._space.refunds(held, distinct))
        order = [distinct[k] for k in ranked(lost)]
        return sorted(position.rest, key=order.index)

    def _completed(self, path: tuple[int, ...], rest: Sequence[int]) -> tuple[int, ...]:
        budget, most = self._space.budget(path), self._space.most
        budget.add_allowed(rest, most)
        if len(budget.moves) < len(path) + len(rest):
            budget.add_allowed(self._spares, most)
        return tuple(budget.moves[len(path) :])


def _difference(held: Sequence[int], wanted: Sequence[int]) -> tuple[int, ...]:
    return (*without(wanted, held), *(~move for move in without(held, wanted)))
