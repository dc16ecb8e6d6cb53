"""Working towards goals: the design aims at those not yet met, and spends no more than they need."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from engine.design.candidates.screening import Candidates
from engine.design.criteria.aim import PARAM, PRED, Aim
from engine.design.criteria.coordinates import lasting_unknowns
from engine.problem.menu import find_experiment
from engine.problem.words import listing
from engine.questions.cover import Cover, cheapest_cover
from engine.questions.outlook import Outlook
from engine.questions.precision import error_unit, goal_reports, is_prediction
from engine.questions.shopping import shortlisted
from engine.questions.standing import Standing
from engine.record.ids import base_id
from engine.record.money import show
from engine.record.reports import Advice, GoalReport, Option
from engine.record.settings import Settings
from engine.rivals.advice import advise_rivals
from engine.workers.executor import Executor, Work

_MOST_CUTS, _CLOSE = 8, 0.98


@dataclass(frozen=True, eq=False)
class Attempt:
    """To meet the goals with some sum. It has no cover where nothing can be bought, or nothing is needed."""

    found: Candidates | None
    cover: Cover | None
    is_whole: bool
    notes: list[str]

    @property
    def shortfall(self) -> float:
        return -self.cover.space.reward(self.cover.moves) if self.cover else math.inf

    @property
    def is_met(self) -> bool:
        return self.shortfall == 0


def attempt(standing: Standing, reports: Mapping[str, GoalReport], executor: Executor) -> Attempt:
    if all(report["met"] for report in reports.values()):
        return Attempt(None, None, True, [])
    valuation = standing.valuation(executor, replace(_aim_at(standing, reports), models=0, learning=1))
    listed = shortlisted(standing, valuation)
    if not (found := listed.found):
        return Attempt(None, None, False, listed.notes)
    outlook = Outlook(valuation, found.experiments, criterion=found.simulated)
    return Attempt(found, cheapest_cover(outlook, found.space, reports), listed.is_whole, listed.notes)


def with_less_money(
    standing: Standing, reports: Mapping[str, GoalReport], best: Attempt, executor: Executor
) -> Attempt:
    """Less money gets other candidates, such as a lower dose. If a little less will do, it bisects."""
    too_little = 0.0
    for cut in range(_MOST_CUTS):
        if not (best.cover and best.is_met) or too_little >= _CLOSE * best.cover.price:
            break
        money = (too_little + best.cover.price) / 2 if cut else _CLOSE * best.cover.price
        poorer = attempt(standing.with_money(money), reports, executor)
        best, too_little = (poorer, too_little) if poorer.is_met else (best, money)
    return best


def _aim_at(standing: Standing, reports: Mapping[str, GoalReport]) -> Aim:
    """Each goal that is not met weighs by (error / goal)²."""
    weights = {name: report["goal"] ** -2 for name, report in reports.items() if not report["met"]}
    unknowns = [unknown for rival in standing.rivals for unknown in lasting_unknowns(rival.posterior)]
    return replace(
        standing.aim,
        reward="log",
        targets={u.name: weights[u.name] * error_unit(u) ** 2 for u in unknowns if u.name in weights},
        predictions={
            name: weight for name, weight in weights.items() if is_prediction(name, standing.rivals)
        },
    )


def advise_towards_goals(standing: Standing, settings: Callable[[], Settings], work: Work) -> Advice | None:
    """As `advise_rivals`, which is all that it is for a campaign without goals."""
    reports = goal_reports(standing.rivals, standing.campaign.goals)
    rivalry = standing.campaign.rivalry
    unmet = [name for name, report in reports.items() if not report["met"]]
    if not unmet:
        if reports and standing.is_decided:
            return _nothing(f"All goals are met, so the {show(standing.situation.left)} left is not spent.")
        return advise_rivals(standing.rivals, rivalry, standing.situation, settings, standing.seed, work)

    def search(within: Standing) -> Advice | None:
        def in_force() -> Settings:
            return replace(settings(), reward="log")

        aim = _aim_at(within, reports)
        return advise_rivals(within.rivals, rivalry, within.situation, in_force, within.seed, work, aim)

    advice, doubts = None, list(about_provisional(reports))
    if standing.is_decided and settings().policy != "random":
        tried = attempt(standing, reports, work.executor)
        if any(experiment.price_formula is not None for experiment in standing.problem.experiments.values()):
            tried = with_less_money(standing, reports, tried, work.executor)
        if tried.is_met and tried.cover and tried.found:
            if tried.cover.moves:
                advice = search(_no_more_than(standing, tried.found, tried.cover))
            elif standing.situation.pending:
                return _nothing(
                    "What is on order is expected to meet the goals, so nothing more is proposed.", *doubts
                )
    if not (advice and advice["chosen"]):
        advice = search(standing)
    if not (advice and advice["chosen"]):
        advice = advice or _nothing()
        advice["notes"] += [f"The goals are not met for {listing(unmet)}.", *doubts]
        return advice
    _restate_gains(standing, [*advice["chosen"], *advice["runners_up"]], work.executor)
    advice["notes"] += [f"The search aims at the goals for {listing(unmet)}.", *doubts]
    return advice


def about_provisional(reports: Mapping[str, GoalReport]) -> Iterator[str]:
    if names := [name for name, report in reports.items() if report.get("provisional")]:
        yield (
            f"The error of {listing(names)} looks small enough, but the fit has not converged. In a run, "
            "`eden refine` costs nothing, and may show that no more need be bought for that."
        )


def _nothing(*notes: str) -> Advice:
    return Advice(chosen=[], runners_up=[], tree=None, notes=list(notes), stop=None)


def _no_more_than(standing: Standing, found: Candidates, cover: Cover) -> Standing:
    """The search gets the cover's money. If one batch is all that it takes, it also gets only its entries."""
    situation = standing.situation
    money, count = min(cover.price * (1 + 1e-9), situation.left), min(situation.count, len(cover.moves))
    others = set[str]()
    if count == len(cover.moves):
        others = standing.problem.experiments.keys() - {base_id(found.experiments[m].id) for m in cover.moves}
    situation = replace(situation, left=money, count=count, excluded=situation.excluded | others)
    return replace(standing, situation=situation)


def _restate_gains(standing: Standing, options: Sequence[Option], executor: Executor) -> None:
    """A proposal's gains are shares of D_param and D_pred, whatever the search aimed at."""
    experiments = [find_experiment(standing.problem, o["experiment"], o.get("settings")) for o in options]
    outlook = Outlook(standing.valuation(executor), experiments)
    singles = [(move,) for move in range(len(options))]
    gains, unsure = outlook.gains(singles), outlook.gain_errors(singles).total
    for move, option in enumerate(options):
        removed, errors = gains.removed[:, move].round(6).tolist(), unsure[:, move].round(6).tolist()
        option["gain_param"], option["gain_param_error"] = removed[PARAM], errors[PARAM]
        option["gain_pred"] = removed[PRED] if outlook.at_stake[PRED] else None
        option["gain_pred_error"] = errors[PRED] if outlook.at_stake[PRED] else None
