"""A methods paragraph. Each sentence is there only if this run did what it says."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from edentui.report.findings import Findings
from edentui.terminal.text import counted, listed, number, price
from engine.record import events as ev
from engine.record.description import Description
from engine.record.settings import Settings

_MOST_GOALS = 8  # that are named
_AIMS = {
    "log": "to reduce the expected squared error of the targets{}",
    "product": "to reduce the expected squared error of the targets{}",
    "param": "to reduce the expected squared error of the targets",
    "pred": "to reduce the expected squared error of the predictions",
    "information": "to maximise the expected information about the targets",
}


def methods(found: Findings) -> str:
    described, is_sampled = found.summary.get("description"), found.summary.get("diagnostics")
    fit = (
        [*_problem(found, described), *_data(found, described), *_fit(found, described)]
        if described and is_sampled
        else _earlier_fit(found)
    )
    return " ".join([*fit, *_extras(found), *_design(found)])


def _earlier_fit(found: Findings) -> list[str]:
    members = counted(found.summary["fit"]["members"], "parameter set")
    return [
        f"The model was fitted with EDEN+ 0.1.0 (seed {found.state.settings.seed}), by cooperative scatter "
        f"search. Intervals hold 90% of {members} drawn around the optima, with no test of convergence."
    ]


def _problem(found: Findings, described: Description) -> Iterator[str]:
    summary, models = found.summary, found.summary.get("models", {})
    yield f"The analysis used EDEN+ {described['version']}, with seed {found.state.settings.seed}."
    if len(models) > 1:
        yield (
            f"{len(models)} models ({listed(list(models))}) were compared by their marginal likelihoods, "
            f"with prior odds {':'.join(number(each['weight']) for each in models.values())}. Predictions "
            "were averaged over them by their probabilities."
        )
    model = f"The most probable, {next(iter(models))}," if len(models) > 1 else "The model"
    priors = [
        f"{kind} ({count})" if len(described["priors"]) > 1 else kind
        for kind, count in described["priors"].items()
    ]
    yield (
        f"{model} has {counted(described['states'], 'state')}, and was solved to a relative tolerance of "
        f"{number(described['rtol'])}."
    )
    if priors:
        unknowns = counted(described["unknowns"], "unknown")
        yield f"The priors of its {unknowns} were {listed(priors)}, within any bounds."
    if described["revealed"]:
        yield f"It had {counted(described['revealed'], 'parameter')} fixed by direct measurement."
    for level in ("subject", "result"):
        varying = [
            f"{each['name']} ({'log-' * each['log']}normally)"
            for each in summary.get("spreads", [])
            if each["level"] == level
        ]
        if varying:
            yield f"{level.capitalize()}s were taken to differ in {listed(varying)}."


def _data(found: Findings, described: Description) -> Iterator[str]:
    summary = found.summary
    if not described["readings"]:
        yield "There were no readings yet, so the results reflect the priors."
        return
    subjects = f" of {counted(len(summary['subjects']), 'subject')}" if summary.get("subjects") else ""
    yield (
        f"The data were {counted(described['readings'], 'reading')}{subjects} in "
        f"{counted(described['data_sets'], 'data set')}, with {listed(described['noise'])} noise"
        + (
            ", whose unknown levels were estimated with the rest."
            if described["noise_is_fitted"]
            else " of stated size."
        )
    )
    if described["censored"]:
        yield f"The likelihood took {counted(described['censored'], 'reading')} as censored."
    if slips := summary.get("outliers"):
        ruled = ", with the operator's rulings" * bool(found.state.rulings)
        yield f"The fit left out {counted(len(slips), 'reading')} as outlying{ruled}."
    if widened := sum(each.get("widened", 1) > 1 for each in summary["misfits"]):
        yield f"The noise of {widened} series that no parameters explained was widened to match."
    if described["drifting"]:
        yield f"The residuals of {listed(described['drifting'], 8)} were treated as serially correlated."


def _fit(found: Findings, described: Description) -> Iterator[str]:
    summary, diagnostics = found.summary, found.summary.get("diagnostics")
    if not (described["unknowns"] and diagnostics):
        return
    members = counted(summary["fit"]["members"], "parameter set")
    if summary.get("subjects"):
        yield (
            "The posterior of the population and of each subject was sampled by Markov chain Monte Carlo, "
            f"started from optima of the pooled data, which gave {members}."
        )
    else:
        yield (
            "Optima were found by cooperative scatter search (Egea et al. 2009; Villaverde et al. 2012). "
            "The posterior was sampled by sequential Monte Carlo and Metropolis–Hastings chains, which gave "
            f"{members} that pass the λ test (λ = {number(found.state.settings.threshold)})."
        )
    effective = counted(round(diagnostics["effective_members"]), "effective draw")
    mixing = f"at worst, R-hat {diagnostics['r_hat']:.3f} and {effective}"
    if diagnostics["converged"]:
        yield f"The chains converged ({mixing}), and intervals are 90% credible intervals."
    else:
        yield f"The chains did not converge ({mixing}), so the intervals are provisional."


def _extras(found: Findings) -> Iterator[str]:
    if found.profiles:
        yield f"Profile likelihoods of {counted(len(found.profiles), 'unknown')} gave 95% intervals."
    if found.state.fit_due:
        yield "The run has changed since this fit, which does not allow for that."


def _design(found: Findings) -> Iterator[str]:
    state, ways = found.state, Counter[str]()
    searched = _grounds_of_each_proposal(found)
    by_search: dict[str | None, str] = {}  # `_way` reads a summary, and a batch shares one
    for result in state.results:
        proposal = result.proposal
        if proposal is None or proposal.experiment != result.experiment:
            ways["chosen or changed by the operator"] += 1
        else:
            if proposal.advice not in by_search:
                by_search[proposal.advice] = _way(found, *searched[proposal.id])
            ways[by_search[proposal.advice]] += 1
    if not ways:
        return
    results = counted(len(state.results), "result")
    yield f"The campaign bought {results}, spending {price(state.spent)} of its {price(state.budget)}."
    for way, count in ways.items():
        who = ("It" if count == 1 else "They") if len(ways) == 1 else f"Of these, {count}"
        yield f"{who} {'was' if count == 1 else 'were'} {way}."
    if state.simulated:
        yield "The results were simulated from known parameters: no real experiment was done."
    elif any(isinstance(event, ev.HandedOver) for event in state.events):
        yield "The campaign began with a simulated lab, whose results are among the data if it gave any."


def _grounds_of_each_proposal(found: Findings) -> dict[str, tuple[Settings, ev.Fitted]]:
    """The settings, and the fit with its goals: both may have been changed on the way."""
    settings, fit, by_proposal = Settings(), found.fit, dict[str, tuple[Settings, ev.Fitted]]()
    for event in found.state.events:
        if isinstance(event, ev.Started):
            settings = Settings(**event.settings)
        elif isinstance(event, ev.SettingsChanged):
            settings = replace(settings, **event.changes)
        elif isinstance(event, ev.Fitted):
            fit = event
        elif isinstance(event, ev.Proposed):
            by_proposal |= {offer["id"]: (settings, fit) for offer in event.offers}
    return by_proposal


def _way(found: Findings, settings: Settings, fit: ev.Fitted) -> str:
    if settings.policy == "random":
        return "drawn at random from the affordable experiments"
    aim = _AIMS[settings.reward].format(" and the predictions" * bool(found.fit.spread_pred))
    if goals := found.run.summary(fit).get("goals"):
        aim = f"to bring the errors of {listed(list(goals), _MOST_GOALS)} within their goals"
    if len(found.summary.get("models", {})) > 1:
        aim += ", or the doubt between the models, as the campaign's aim has it"
    if settings.policy == "greedy":
        return f"chosen one by one, by gain for the price, {aim}"
    depth = counted(settings.horizon, "purchase")
    return f"chosen by Monte Carlo tree search (after Mezine et al.), looking up to {depth} ahead, {aim}"
