"""The candidates for a plan: the search's own, but enough of them to spend all the money."""

from dataclasses import dataclass, replace

from engine import limits
from engine.design import effort
from engine.design.candidates.screening import Candidates, candidates, shortlist
from engine.design.criteria.valuation import Valuation
from engine.design.tuning.orderable import Orderable
from engine.questions.standing import Standing

_MOSTLY = 0.75  # of the shortlist: a plan that takes so many might have taken others too
_SPARE = 1.25


@dataclass(frozen=True, eq=False)
class Shortlisted:
    """`is_whole` if the candidates are all that the menu would offer for any money."""

    found: Candidates | None  # None if nothing can be bought
    is_whole: bool
    notes: list[str]


def shortlisted(standing: Standing, valuation: Valuation) -> Shortlisted:
    money, count = standing.situation.left, 1
    while True:
        menu = replace(standing, situation=replace(standing.situation, count=count)).menu
        orderable, affordable = Orderable(valuation, menu), menu.within(None)[0]
        experiments = shortlist(valuation, menu, orderable.best(affordable, money)) if affordable else []
        if not experiments:
            return Shortlisted(None, False, orderable.notes)
        found = candidates(valuation, menu, experiments)
        left = found.space.budget(found.plan).left
        could_go_on = any(menu.prices.price(experiment) <= left for experiment in affordable)
        is_listed = set(affordable) <= set(experiments)
        is_cut_short = could_go_on and (
            len(found.plan) == found.space.most
            or (not is_listed and len(set(found.plan)) >= _MOSTLY * max(effort.SHORTLIST, count))
        )
        if is_cut_short and count < limits.PLANNED_PURCHASES:
            wanted = _SPARE * len(found.plan) * money / max(money - left, 1e-9 * money, 1e-100)
            count = int(min(max(wanted, 2 * count, 2 * len(found.plan)), limits.PLANNED_PURCHASES))
            continue
        cut = [f"A plan has at most {limits.PLANNED_PURCHASES} purchases, though the money would buy more."]
        return Shortlisted(found, is_listed, [*orderable.notes, *cut * is_cut_short])
