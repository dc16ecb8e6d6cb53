"""From the whole menu to a shortlist whose results are simulated. Each stage looks harder at fewer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from engine.arrays import Floats
from engine.design import effort
from engine.design.candidates.budget import per_credit, times_affordable
from engine.design.candidates.contrasts import Contrasts
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import MOST_PLANNED, DesignSpace, best_plan, fill, ranked
from engine.design.candidates.sifting import long_list, short_list
from engine.design.candidates.triage import triage
from engine.design.criteria.aim import Aim
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.gains import simplest
from engine.design.criteria.simulated import SimulatedCriterion
from engine.design.criteria.valuation import Valuation
from engine.problem.problem import Experiment

_BY_CONTRAST = 8  # places on the shortlist that no slope is needed to win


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
    aim, budget, contrasts = valuation.aim, menu.budget(experiments), Contrasts(valuation, experiments)
    prices = [budget.price(move) for move in range(len(experiments))]
    kept = _by_slopes(valuation, menu, experiments) if aim.learning else []

    def keep_best(scores: Floats, places: int = 1) -> None:
        ranking = ranked(per_credit(scores, prices, menu.situation.left))
        kept.extend(list(islice((move for move in ranking if move not in kept), places)))

    # Slopes say nothing of the doubt between models.
    if not aim.learning or aim.decide_at:
        places = _BY_CONTRAST if aim.learning else max(effort.SHORTLIST, menu.situation.count)
        keep_best(contrasts.by_aim(Aim(learning=0.0)), places)
    # By turns. What is kept counts against its like, or many ways to read one thing would take every place.
    for turn in range(_BY_CONTRAST):
        keep_best((contrasts.by_aim(aim, kept), contrasts.of_unknowns, contrasts.variety)[turn % 3])
    return [experiments[move] for move in kept]


def _by_slopes(valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment]) -> list[int]:
    kept = list(range(len(experiments)))
    if len(kept) > (room := max(effort.screened_size(valuation.size), menu.situation.count)):
        linear, own = valuation.linearisations(GROUP)[0], [valuation.bound(e, 0) for e in experiments]
        kept = triage(linear, own, menu.budget(experiments), room, valuation.executor)
    for sieve, count in ((long_list, effort.LONG_LIST), (short_list, effort.SHORTLIST)):
        if len(kept) > (room := max(count, menu.situation.count)):
            kept = [kept[place] for place in sieve(valuation, menu, [experiments[m] for m in kept], room)]
    return kept


def candidates(
    valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment], most: int = MOST_PLANNED
) -> Candidates:
    """The plan has at `most` so many purchases, or the batch."""
    offers, left = list(map(menu.offer, experiments)), menu.situation.left
    repeats = [times_affordable(offer.price, left, offer.stock) for offer in offers]
    simulated = valuation.simulated(experiments, repeats)
    smooth = DesignSpace(simulated.matched, offers, left, max(most, menu.situation.count))
    planned = times_affordable(float(np.median([offer.price for offer in offers])), left, smooth.most)
    plan = best_plan(smooth, effort.exchange_trials(valuation.size, planned), valuation.executor)
    space = replace(smooth, criterion=simplest(simulated, [*((move,) for move in smooth.moves), plan]))
    if space.criterion is simulated:
        # Monte Carlo noise hides the smallest gains, so the linear value spends what is left.
        plan = max(plan, fill(smooth, fill(space)), key=space.reward)
    return Candidates(list(experiments), simulated, space, plan)
