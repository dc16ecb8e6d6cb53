"""What a run has found, in sentences for people who will read nothing else."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edentui.report.findings import Findings
from edentui.terminal import wording
from edentui.terminal.text import counted, estimate_and_interval, in_full, listed, number, percent, price
from engine.record.ids import spell_settings
from engine.record.models import chance
from engine.record.reports import Option, ParameterReport

# An unknown counts as known once its 90% interval is within this factor of its estimate. On a linear scale,
# where it may be near zero, it is also enough that the data have left this share of the prior's spread.
_KNOWN_FACTOR, _KNOWN_SHRINKAGE = 2.0, 0.1
_MOST_NAMED, _MOST_VALUES = 5, 8
SUMMARIES = {"auc": "area under the curve", "max": "peak", "min": "trough", "time_of_max": "time of the peak"}
# χ² is called high or low beyond so many of its standard deviations, √(2n).
_NOTABLE_CHI2 = 4.0


def opening(found: Findings) -> dict[str, list[str]]:
    """By heading. One with nothing to say is left out."""
    if not found.state.fits:
        return {}
    parts = {
        "Which model": _which_model(found),
        "What is known": _known(found),
        "What is not": _unknown(found),
        "Goals": _goals(found),
        "What it predicts": _predicted(found),
        "Whether the model fits": _fits(found),
        "What to do next": _next(found),
    }
    return {heading: sentences for heading, part in parts.items() if (sentences := list(filter(None, part)))}


def known_targets(found: Findings) -> list[ParameterReport]:
    """The best known first."""
    return [report for report in reversed(found.targets) if _is_known(report)]


def _is_known(report: ParameterReport) -> bool:
    if report["log"]:
        return _factor(report) <= _KNOWN_FACTOR
    return (
        _reach(report) <= abs(report["estimate"]) / _KNOWN_FACTOR or report["shrinkage"] <= _KNOWN_SHRINKAGE
    )


def _factor(report: ParameterReport) -> float:
    estimate, low, high = report["estimate"], report["low"], report["high"]
    return max(high / estimate, estimate / low) if low > 0 else math.inf


def _reach(report: ParameterReport) -> float:
    return max(report["high"] - report["estimate"], report["estimate"] - report["low"])


def within(report: ParameterReport) -> str:
    """How far the further end of the 90% interval is from the estimate."""
    if report["low"] == report["high"]:
        return "exactly"
    if not report["log"]:
        return f"±{number(_reach(report), 2)}"
    if _factor(report) < 1.5:
        return f"{number(100 * _reach(report) / report['estimate'], 2)}%"
    return f"a factor of {number(_factor(report), 2)}"


def _which_model(found: Findings) -> Iterator[str]:
    if models := found.summary.get("models"):
        odds = [f"{name} {chance(report['probability'])}" for name, report in models.items()]
        yield from found.summary["decision"]["explanation"]
        yield f"The probabilities are: {listed(odds, _MOST_NAMED)}."
        yield f"The estimates and the fit below are those of {found.summary['decision']['model']}."


def _known(found: Findings) -> Iterator[str]:
    summary, targets = found.summary, found.targets
    known = known_targets(found)
    exact = [
        f"{each['name']} = {number(each['estimate'], 4)}" for each in known if each["low"] == each["high"]
    ]
    fitted = [each for each in known if each["low"] < each["high"]]
    if len(targets) > _MOST_NAMED and known:
        share = "all" if len(known) == len(targets) else len(known)
        yield f"The data pin down {share} of the {len(targets)} targets."
    if len(fitted) > _MOST_VALUES:
        first, last = _value(fitted[0]), _value(fitted[-1])
        yield f"With 90% probability, the best known is {first}, and the least well known of them is {last}."
    elif fitted:
        start = "Each with" if len(fitted) > 1 else "With"
        yield f"{start} 90% probability, {listed([_value(each, 'is') for each in fitted])}."
    if exact:
        yield f"Measured directly: {listed(exact, _MOST_NAMED)}."
    if unmoved := [each["name"] for each in fitted if each["shrinkage"] > 0.9]:
        yield f"What is known of {listed(unmoved, _MOST_NAMED)} comes from the prior, and not from the data."
    if not known:
        yield f"No target is known yet to within a factor of {_KNOWN_FACTOR:g}."
    elif wording.is_unconverged(summary):
        yield "The fit has not converged, so take these as provisional."
    elif summary["misfits"]:
        yield "The model does not explain all the data, so take these as provisional."


def _value(report: ParameterReport, verb: str = "=") -> str:
    estimate = estimate_and_interval(report["estimate"], report["low"], report["high"])[0]
    return f"{report['name']} {verb} {estimate} to within {within(report).removeprefix('±')}"


def _unknown(found: Findings) -> Iterator[str]:
    summary, left = found.summary, [report for report in found.targets if not _is_known(report)]
    ranges = [
        "{} from {} to {}".format(r["name"], *estimate_and_interval(r["estimate"], r["low"], r["high"])[1:])
        for r in left
    ]
    if ranges:
        yield f"The data still allow {listed(ranges, _MOST_NAMED)}."
    elif found.targets and (worst := found.targets[0])["low"] < worst["high"]:
        yield f"No target is wide open. The least certain is {worst['name']}."
    if joint := [list(each["powers"]) for each in summary["undetermined"] if len(each["powers"]) > 1]:
        groups = "; ".join(listed(names, 4) for names in joint[:2])
        groups += f"; and {counted(len(joint) - 2, 'more such group')}" * (len(joint) > 2)
        yield f"These can change together and fit as well: {groups}."
    if summary["modes"] > 1:
        yield f"{summary['modes']} distinct sets of parameters explain the data."


def _goals(found: Findings) -> Iterator[str]:
    goals = found.summary.get("goals", {})
    if met := [name for name, report in goals.items() if report["met"]]:
        yield "All are met." if len(met) == len(goals) > 1 else f"Met: {listed(met, _MOST_NAMED)}."
    left = [
        f"{name} (error {number(report['error'], 2)}, goal {number(report['goal'])})"
        for name, report in goals.items()
        if not (report["met"] or report.get("provisional"))
    ]
    if left:
        yield f"Not met: {listed(left, _MOST_NAMED)}."
    if provisional := [name for name, report in goals.items() if report.get("provisional")]:
        yield f"Not met until the fit converges, though they look so: {listed(provisional, _MOST_NAMED)}."


def _predicted(found: Findings) -> Iterator[str]:
    phrases = [
        f"{SUMMARIES[kind]} of {observable} in {name} is {estimate} ({low} to {high})"
        for name, observable, kind, estimate, low, high in wording.predicted_summaries(found.summary)
    ]
    if phrases:
        yield f"With its 90% interval, the {listed(phrases, _MOST_NAMED, ', the ', ', and the ')}."
    reaches: dict[str, float] = {}
    for curve in found.curves("prediction"):
        low, median, high = curve.bands
        if 0 < (peak := np.abs(median).max()) < np.inf and np.isfinite(curve.bands).all():
            name = f"{curve.observable} in {curve.source}"
            reaches[name] = max(reaches.get(name, 0), np.maximum(high - median, median - low).max() / peak)
    if reaches:
        worst = sorted(reaches.items(), key=lambda item: -item[1])
        shares = [f"{name} to within {number(100 * reach, 2)}% of its peak" for name, reach in worst]
        yield f"It predicts {listed(shares, 3)}."
    if (phrases or reaches) and found.summary.get("subject_interval90"):
        yield "That is for the typical subject. Single ones differ more: see the predictions below."


def _fits(found: Findings) -> Iterator[str]:
    summary, (chi2, count) = found.summary, found.chi2
    described = summary.get("description")
    if not (found.curves("measured") or found.curves("subject")):
        yield "There are no readings yet to test it against."
        return
    if misfits := summary["misfits"]:
        yield f"No. {listed([wording.misfit(each) for each in misfits], 3, '; ', '; ')}."
        yield wording.misfit_caution(misfits)
    elif described and described["drifting"]:
        drifting = listed(described["drifting"], _MOST_NAMED)
        yield f"Roughly. The residuals of {drifting} drift, from the instrument or from a fault in the model."
    elif count and chi2 - count > _NOTABLE_CHI2 * math.sqrt(2 * count):
        yield "Roughly. No one series is out of line, but the readings scatter more than their stated noise."
    elif described and described["readings"] <= described["unknowns"]:
        yield "It does, but that says little: there are no more readings than unknowns."
    elif described and described["noise_is_fitted"]:
        yield "No misfit shows, but the noise's level was fitted too, and could hide one: see the figures."
    else:
        yield "Yes: no series is further from the fit than its noise allows."
    if count:
        yield f"At the best fit, χ² is {in_full(chi2)} for {counted(count, 'reading')}."
    if slips := summary.get("outliers"):
        yield f"This leaves out {counted(len(slips), 'slip')}."


def _next(found: Findings) -> Iterator[str]:
    run, state = found.run, found.state
    if state.failure:
        yield "The run has failed: mend the cause above, and go on with `eden resume`."
    if state.pending:
        orders = [order.experiment for order in state.pending]
        yield f"Do {listed(orders, _MOST_NAMED)}, as ordered, and hand in what it gives."
        first = state.pending[0]
        option = run.option(first.proposal, first.experiment) if first.proposal else None
        if option and len(orders) == 1:
            yield option["description"]
        yield from _why(option, first.experiment if len(orders) > 1 else "It")
    for proposal in state.proposals[:_MOST_NAMED]:
        option = run.option(proposal)
        yield f"Order {proposal.experiment}, for {price(proposal.price)} of the {price(state.left)} left."
        yield option["description"] if option else spell_settings(proposal.settings)
        yield from _why(option, "It")
    if state.pending or state.proposals or state.failure:
        return
    if idle := run.why_idle(state):
        yield from idle
    elif state.stopping:
        yield f"Nothing: the campaign was stopped with {price(max(state.left, 0))} left."
    elif state.exhausted:
        money = f"the {price(state.left)} left buys nothing more" if state.left > 0 else "the budget is spent"
        yield f"Nothing is proposed: {money}. `eden plan` with `--budget` says what more money would buy."
    else:
        yield "The next experiment has not been chosen yet."


def _why(option: Option | None, subject: str) -> Iterator[str]:
    """Gains are shares of mean squared errors, and people think in errors."""
    if not option:
        return
    gains = {"the targets": option["gain_param"], "the predictions": option["gain_pred"]}
    cuts = [
        f"of {what} by {percent(1 - math.sqrt(1 - gain))}"
        for what, gain in gains.items()
        if gain and 0.01 <= gain <= 1
    ]
    aims: Sequence[str] = [f"cut the error {' and '.join(cuts)}"] * bool(cuts)
    if (doubt := option.get("gain_models") or 0) >= 0.01:
        aims = [f"remove {percent(doubt)} of the doubt between the models", *aims]
    if aims:
        yield f"{subject} is expected to {', and to '.join(aims)}."
    if pins := [f"{name} (to {percent(factor)} of its width)" for name, factor in option["pins"].items()]:
        yield f"It tells most about {listed(pins, 3)}."
    if len(option.get("follow_ups", [])) > 1:
        yield "Its result also decides what to buy after it."
