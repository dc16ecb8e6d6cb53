"""From the whole menu to a shortlist whose results are simulated. Each stage looks harder at fewer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from engine.design import effort
from engine.design.candidates.budget import per_credit, times_affordable
from engine.design.candidates.contrasts import contrast_scores
from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import MOST_PLANNED, DesignSpace, best_plan, by_turns, fill, ranked
from engine.design.candidates.sifting import long_list, short_list
from engine.design.candidates.triage import triage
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
    aim, budget = valuation.aim, menu.budget(experiments)
    prices = [budget.price(move) for move in range(len(experiments))]
    scores = per_credit(contrast_scores(valuation, experiments), prices, menu.situation.left)
    *rankings, by_doubt = map(ranked, scores)

    def with_more(kept: list[Experiment], ranking: Sequence[int], places: int) -> list[Experiment]:
        others = (experiments[move] for move in ranking if experiments[move] not in kept)
        return [*kept, *islice(others, places)]

    # Slopes say nothing of the doubt between models.
    if aim.learning:
        kept = _by_slopes(valuation, menu, experiments)
        kept = with_more(kept, by_doubt, _BY_CONTRAST if aim.decide_at else 0)
    else:
        kept = with_more([], by_doubt, max(effort.SHORTLIST, menu.situation.count))
    return with_more(kept, by_turns(rankings), _BY_CONTRAST)


def _by_slopes(valuation: Valuation, menu: OpenMenu, experiments: Sequence[Experiment]) -> list[Experiment]:
    kept = list(experiments)
    if len(kept) > (room := max(effort.screened_size(valuation.size), menu.situation.count)):
        linear, own = valuation.linearisations(GROUP)[0], [valuation.bound(e, 0) for e in kept]
        kept = [kept[move] for move in triage(linear, own, menu.budget(kept), room, valuation.executor)]
    for sieve, count in ((long_list, effort.LONG_LIST), (short_list, effort.SHORTLIST)):
        if len(kept) > (room := max(count, menu.situation.count)):
            kept = [kept[move] for move in sieve(valuation, menu, kept, room)]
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
