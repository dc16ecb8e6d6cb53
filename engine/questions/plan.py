"""What the money would buy, and the least that would meet some goals."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from engine import limits
from engine.design.candidates.plan import DesignSpace
from engine.design.candidates.screening import Candidates
from engine.errors import InputError
from engine.problem.goals import named_goals
from engine.questions import curve
from engine.questions.assess import assessment
from engine.questions.cover import Cover
from engine.questions.goals import Attempt, about_provisional, attempt, with_less_money
from engine.questions.outlook import Outlook, simulated_repeats
from engine.questions.precision import goal_reports
from engine.questions.shopping import shortlisted
from engine.questions.standing import Standing
from engine.record.answers import PlanAnswer
from engine.record.changes import check_amount
from engine.record.money import show, total
from engine.record.reports import GoalReport, Progress
from engine.workers.executor import Work

_RAISE, _MOST_RAISES = 4, 12
_WORTH_RAISING = 0.01  # of the shortfall, in the logarithms of the errors


def plan(standing: Standing, budget: float | None, wanted: Mapping[str, float], work: Work) -> PlanAnswer:
    """`budget` is the sum still to spend. With goals that are `wanted` and no budget, any sum will do.

    With none wanted, it is for the campaign's own goals, if it has any.
    """
    goals = (
        named_goals(wanted, [rival.posterior.problem for rival in standing.rivals]) or standing.campaign.goals
    )
    money = max(standing.situation.left, 0) if budget is None else check_amount("budget", budget)
    standing, is_open = standing.with_money(money), bool(wanted) and budget is None
    if not standing.problem.experiments:
        raise InputError("The campaign has no [assays], so there is nothing to buy.")
    work.report(Progress(phase="screening", fraction=0.0))
    reports = goal_reports(standing.rivals, goals)
    is_for_goals = bool(wanted or (goals and standing.is_decided))
    if is_for_goals:
        tried = _least(standing, reports, is_open, work)
        found, cover, notes = tried.found, tried.cover, tried.notes
    else:
        listed = shortlisted(standing, standing.valuation(work.executor))
        found, cover, notes = listed.found, None, listed.notes
    work.report(Progress(phase="screening", fraction=0.7))

    outlook, space = _outlook(standing, found, cover, work)
    moves = cover.moves if cover else found.plan if found else []
    outlook.sharpen(moves)
    sets = curve.frontier(outlook, space, moves)
    if not (cover and cover.is_met):
        sets = sets[: curve.worth_buying(outlook, sets, standing.settings.least_gain)]
    points = curve.points(outlook, space, sets)
    assessed = assessment(standing, outlook, sets[-1], reports, cover)
    assessed["notes"] += notes
    reach = assessed["price"] if len(moves) >= limits.PLANNED_PURCHASES else space.money
    answer = PlanAnswer(
        **assessed,
        budget=None if is_open else money,
        curve=points,
        flat_at=None if cover else curve.flat_at(points, reach),
        goals_met=all(goal["met_after"] for goal in assessed["goals"].values()) if goals else None,
        verdict=[],
    )
    answer["verdict"] = list(_verdict(answer, is_for_goals))
    return answer


def _outlook(
    standing: Standing, found: Candidates | None, cover: Cover | None, work: Work
) -> tuple[Outlook, DesignSpace]:
    """With the usual aim, so that gains mean the same whatever was aimed at."""
    valuation = standing.valuation(work.executor)
    if found is None:  # the orders in the lab still count, and a criterion needs some move
        outlook = Outlook(valuation, [next(iter(standing.problem.experiments.values()))])
        return outlook, DesignSpace(outlook.criterion.matched, [], standing.situation.left)
    if cover:
        outlook = Outlook(valuation, found.experiments, simulated_repeats(found.simulated))
    else:
        outlook = Outlook(valuation, found.experiments, criterion=found.simulated)
    return outlook, replace(found.space, criterion=outlook.criterion.matched)


def _least(standing: Standing, reports: Mapping[str, GoalReport], is_open: bool, work: Work) -> Attempt:
    """Candidates and their settings depend on the money, so it is raised or cut while that helps."""
    best = attempt(standing, reports, work.executor)
    if all(report["met"] for report in reports.values()):
        return best
    prices = [standing.menu.prices.price(experiment) for experiment in standing.problem.experiments.values()]
    money = standing.situation.left
    for _ in range(_MOST_RAISES if is_open else 0):
        if best.is_met:
            break
        money = _RAISE * max(money, min((price for price in prices if price), default=1))
        before, best = best, attempt(standing.with_money(money), reports, work.executor)
        if money / _RAISE >= max(prices) and before.shortfall - best.shortfall < _WORTH_RAISING:
            break
    return best if best.is_whole else with_less_money(standing, reports, best, work.executor)


def _verdict(answer: PlanAnswer, is_for_goals: bool) -> Iterator[str]:
    price, budget, goals = answer["price"], answer["budget"], answer["goals"]
    is_full = len(answer["experiments"]) >= limits.PLANNED_PURCHASES
    yield from about_provisional(goals)
    missed = ", ".join(
        f"{name} comes to {goal['error_after'] or math.inf:.3g}, not {goal['goal']:g}"
        for name, goal in goals.items()
        if not (goal["met_after"] or goal.get("provisional"))
    )
    if goals and not is_for_goals:
        yield "The models are still to be told apart, so this plan is not aimed at the goals alone."
        if missed:
            yield f"With it, {missed}. Give a goal with --goal to see what it would cost."
    elif goals and all(goal["met"] or goal.get("provisional") for goal in goals.values()):
        if all(goal["met"] for goal in goals.values()):
            yield "The goals are met already."
        return
    elif answer["goals_met"]:
        yield f"The least sum found that is expected to meet the goals is {show(price)}."
    elif goals:
        sums = "No sum" if budget is None else f"No sum up to {show(budget)}"
        sums = f"No plan of up to {limits.PLANNED_PURCHASES} purchases" if is_full else sums
        yield f"{sums} is expected to meet the goals: {missed}."
    if budget is not None and not answer["goals_met"] and price < budget and not is_full:
        yield f"The other {show(total([budget, -price]))} buys nothing that would tell noticeably more."
    if (flat := answer["flat_at"]) is not None and price:
        yield f"The curve flattens at {show(flat)}: twice the money then narrows the errors by under 10%."
    elif price and not goals:
        yield f"The curve has not flattened by {show(price)}: more money would still narrow the errors."
