"""From the whole menu to a shortlist whose results are simulated. Each stage looks harder at fewer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.design import effort
from engine.design.candidates.contrasts import contrast_scores
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import MOST_PLANNED, DesignSpace, best_plan, fill, ranked
from engine.design.candidates.triage import triage
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.criterion import Criterion
from engine.design.criteria.gains import simplest
from engine.design.criteria.simulated import SimulatedCriterion
from engine.design.criteria.valuation import Valuation
from engine.problem.problem import Experiment

_BY_CONTRAST = 8  # places on the shortlist that no slope is needed to win
_BEST_NOW = 6


@dataclass(frozen=True, eq=False)
class Candidates:
    """Move k is `experiments[k]`. The `space` has the simplest criterion that agrees with the `simulated`
    one. `plan` is the best way found to spend all the money without waiting for any result."""

    experiments: list[Experiment]
    simulated: SimulatedCriterion
    space: DesignSpace
    plan: list[int]


def shortlist(valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment]) -> list[Experiment]:
    if len(experiments) <= effort.SHORTLIST + _BY_CONTRAST:
        return list(experiments)
    budget, kept = menu.budget(experiments), list(experiments)
    if len(kept) > (room := max(effort.screened_size(valuation.size), menu.situation.count)):
        linear, own = valuation.linearisations(GROUP)[0], [valuation.bound(e, 0) for e in kept]
        kept = [kept[move] for move in triage(linear, own, budget, room, valuation.executor)]
    for members, count in ((GROUP, effort.LONG_LIST), (None, effort.SHORTLIST)):
        if len(kept) > count:
            space = _space(valuation.linear(kept, members), menu, kept)
            kept = [kept[move] for move in _promising(space, count, menu.situation.count)]

    prices = np.array([budget.price(move) for move in range(len(experiments))])
    scores = contrast_scores(valuation, experiments) / np.maximum(prices, 1e-9 * prices.max() + 1e-100)
    others = (experiments[move] for move in _by_turns(scores) if experiments[move] not in kept)
    return [*kept, *(other for other, _ in zip(others, range(_BY_CONTRAST), strict=False))]


def candidates(valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment]) -> Candidates:
    offers, left = list(map(menu.offer, experiments)), menu.situation.left
    repeats = [int(min(offer.stock, left / (offer.price + 1e-100) + 1e-9)) for offer in offers]
    simulated = valuation.simulated(experiments, repeats)
    smooth = _space(simulated.matched, menu, experiments)
    planned = min(smooth.most, round(left / (np.median([offer.price for offer in offers]) + 1e-100)))
    plan = best_plan(smooth, effort.exchange_trials(valuation.size, planned), valuation.executor)
    space = _space(simplest(simulated, [*((move,) for move in smooth.moves), plan]), menu, experiments)
    if space.criterion is simulated:
        # Monte Carlo noise hides the smallest gains, so the linear value spends what is left.
        plan = max(plan, fill(smooth, fill(space)), key=space.reward)
    return Candidates(list(experiments), simulated, space, plan)


def _space(criterion: Criterion, menu: OpenMenu, experiments: Sequence[Experiment]) -> DesignSpace:
    situation = menu.situation
    offers = list(map(menu.offer, experiments))
    return DesignSpace(criterion, offers, situation.left, max(MOST_PLANNED, situation.count))


def _promising(space: DesignSpace, count: int, batch: int) -> list[int]:
    """The greedy plan; then by turns the best buys now, half-way through that plan, and after it."""
    plan = fill(space)
    by_turns = _by_turns(
        [space.worth(space.moves, stage) for stage in (plan[:0], plan[: len(plan) // 2], plan)]
    )
    wanted = list(dict.fromkeys([*plan[:batch], *by_turns[:_BEST_NOW], *plan, *by_turns]))
    return sorted(wanted[: max(count, batch)])


def _by_turns(rankings: Sequence[np.ndarray] | np.ndarray) -> list[int]:
    return list(dict.fromkeys(np.array(list(map(ranked, rankings))).T.ravel().tolist()))
