"""What given experiments would tell."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from engine import limits
from engine.design.candidates.menu import OpenMenu
from engine.design.criteria.aim import PARAM, PRED
from engine.design.criteria.gains import Gains
from engine.design.criteria.valuation import Valuation
from engine.design.tuning.safety import broken, members_of
from engine.errors import InputError
from engine.problem.problem import Experiment
from engine.questions.cover import Cover
from engine.questions.naming import named_experiments
from engine.questions.outlook import GoalErrors, Outlook
from engine.questions.precision import errors_now, goal_reports
from engine.questions.standard_errors import standard_errors
from engine.questions.standing import Standing
from engine.record.answers import Assessment, Errors, Gain, GoalOutlook, Item, ModelErrors
from engine.record.events import Chosen
from engine.record.ids import base_id
from engine.record.money import show, total
from engine.record.reports import GoalReport, Progress
from engine.workers.executor import Work


def assess(standing: Standing, ids: Sequence[str], settings: Chosen, work: Work) -> Assessment:
    """An id that is given twice is a repeat. One that is on order stands for that order."""
    if not 0 < len(ids) <= limits.PLANNED_PURCHASES:
        raise InputError(f"Name from 1 to {limits.PLANNED_PURCHASES} experiments to assess.")
    work.report(Progress(phase="screening", fraction=0.0))
    experiments, notes = named_experiments(standing, ids, settings, work.executor)
    standing = standing.without_orders_of(experiments)
    counts = Counter(experiments)
    outlook = Outlook(standing.valuation(work.executor), list(counts), list(counts.values()))
    moves = [outlook.experiments.index(experiment) for experiment in experiments]
    outlook.sharpen(moves)
    found = assessment(standing, outlook, moves, goal_reports(standing.rivals, standing.campaign.goals))
    found["notes"] += [*notes, *_obstacles(standing, experiments, found["price"])]
    return found


def gains_of_each(standing: Standing, ids: Sequence[str], work: Work) -> dict[str, Gain]:
    """Of each alone. A family is taken at its best settings, and an id that is refused is left out."""
    experiments = {}
    for name in ids:
        with suppress(InputError):
            [experiments[name]], _ = named_experiments(standing, [name], {}, work.executor)
    if not experiments:
        return {}
    outlook = Outlook(standing.valuation(work.executor), list(experiments.values()))
    gains = outlook.gains([(move,) for move in range(len(experiments))])
    return {name: outlook.gain(gains, move) for move, name in enumerate(experiments)}


def assessment(
    standing: Standing,
    outlook: Outlook,
    moves: Sequence[int],
    reports: Mapping[str, GoalReport],
    cover: Cover | None = None,
) -> Assessment:
    valuation, gains, unsure = outlook.valuation, outlook.gains([moves]), outlook.gain_errors([moves]).total
    experiments = [outlook.experiments[move] for move in moves]
    errors = [_errors(outlook, gains, moves, place) for place in range(len(valuation.rivals))]
    leading = errors[0]["error_after"]
    after = _goals_after(GoalErrors(outlook, reports), moves) | leading
    if cover:  # it was chosen by these figures, and another sample's would differ a little
        after |= {name: e for name, e in _goals_after(cover.errors, moves).items() if leading.get(name) != 0}
        leading |= {name: after[name] for name in leading}
    bill = items(standing.menu, experiments)
    found = Assessment(
        experiments=bill,
        price=total(item["price"] for item in bill),
        **outlook.gain(gains, 0),
        gain_error=float(unsure[PARAM, 0]),
        gain_pred_error=float(unsure[PRED, 0]) if outlook.at_stake[PRED] else None,
        **errors[0],
        log_scale=_on_log_scale(valuation),
        goals={name: _goal_outlook(report, after.get(name), bool(moves)) for name, report in reports.items()},
        notes=[*standing.notes, *_about_orders(valuation)],
    )
    if len(standing.rivals) > 1:
        found["models"] = {
            rival.name: ModelErrors(probability=rival.probability, **own)
            for rival, own in zip(valuation.rivals, errors, strict=True)
        }
    return found


def _goals_after(errors: GoalErrors, moves: Sequence[int]) -> dict[str, float]:
    return dict(zip(errors.names, errors.expected([moves])[0].tolist(), strict=True))


def _errors(outlook: Outlook, gains: Gains, moves: Sequence[int], rival: int) -> Errors:
    after, typical = outlook.errors_after(gains, 0, moves, rival), outlook.typical_shares(moves, rival)
    return Errors(
        error_now=errors_now(outlook.valuation.rivals[rival]),
        error_after=after,
        error_typical={name: error * typical.get(name, 1) for name, error in after.items()},
        standard_error=standard_errors(outlook.valuation, rival, [outlook.experiments[m] for m in moves]),
    )


def items(menu: OpenMenu, experiments: Sequence[Experiment]) -> list[Item]:
    quotes, bill = list(map(menu.prices.quote, experiments)), []
    for place, experiment in enumerate(experiments):
        bill.append(Item(id=experiment.id, price=quotes[place].price(quotes[:place])))
        if experiment.settings:
            bill[-1]["settings"] = experiment.settings
    return bill


def _on_log_scale(valuation: Valuation) -> list[str]:
    unknowns = (unknown for rival in valuation.rivals for unknown in rival.posterior.problem.unknowns)
    return list(dict.fromkeys(u.name for u in unknowns if u.log and not u.per_result))


def _goal_outlook(report: GoalReport, after: float | None, buys_any: bool) -> GoalOutlook:
    if after is None or (report.get("provisional") and not buys_any):
        return GoalOutlook(**report, error_after=report["error"], met_after=report["met"])
    return GoalOutlook(**report, error_after=after, met_after=report["met"] or after <= report["goal"])


def _about_orders(valuation: Valuation) -> Iterator[str]:
    if ordered := ", ".join(experiment.id for experiment in valuation.given):
        yield f"The gains come on top of what is on order, and the errors after allow for it: {ordered}."


def _obstacles(standing: Standing, experiments: Sequence[Experiment], price: float) -> Iterator[str]:
    """Whatever would keep the search from proposing them. They are assessed all the same."""
    menu, situation, models = standing.menu, standing.situation, members_of(standing.rivals)
    if price > situation.left:
        yield f"That costs {show(price)}, and only {show(situation.left)} is left."
    for name, count in Counter(base_id(experiment.id) for experiment in experiments).items():
        if count > (stock := max(menu.offer(menu.problem.experiments[name]).stock, 0)):
            yield f"The 'repeat' of {name} allows {stock} more, not {count}."
        if name in situation.excluded:
            yield f"{name} is set aside."
    for experiment in dict.fromkeys(experiments) if models else ():
        for verdict in broken(models, experiment):
            yield f"{experiment.id} breaks the constraint '{verdict.name}'."
