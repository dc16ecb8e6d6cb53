"""Whether the money left would buy next to nothing; and if so what is still unknown, and what would tell."""

import math
from dataclasses import replace

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.plan import ranked
from engine.design.candidates.screening import Candidates
from engine.design.criteria.aim import ENTROPY, MODEL, PARAM, PRED, shares
from engine.design.criteria.cholesky import GROUP
from engine.design.criteria.gains import expected_gains
from engine.design.criteria.valuation import Valuation
from engine.problem.problem import Experiment
from engine.record.money import show
from engine.record.reports import RemedyReport, StopReport

_MOST_NAMED = 6
_NOTABLE = (
    0.05  # of D_param: an unknown with less is not named, and a measurement that removes less is no remedy
)
_MOST_TRIED = 64
_MOST_REMEDIES = 2  # of each kind
_REMEDIES = {
    "experiment": "{}, which cannot be bought now",
    "observable": "an assay that reads {}",
    "unknown": "a direct measurement of {}",
}


def reason_to_stop(
    valuation: Valuation, menu: OpenMenu, candidates: Candidates, least_gain: float
) -> StopReport | None:
    space, plan, aim = candidates.space, candidates.plan, valuation.aim
    gains = expected_gains(candidates.simulated, [plan, *((move,) for move in space.moves)])
    removed = gains.removed.max(axis=1)
    if len(plan) == space.most:
        # The money goes further than the plan. At best it goes on gaining at the same rate.
        spent, stock = space.money - space.budget(plan).left, sum(offer.stock for offer in space.offers)
        removed *= min(space.money / spent if spent > 0 else math.inf, stock / len(plan))
    # Information I shrinks the determinant of the targets' covariance by exp(-2 I).
    removed[ENTROPY] = -math.expm1(-2 * removed[ENTROPY])
    has_predictions = bool(space.criterion.losses_now[PRED].any())
    counted = [PRED] if aim.reward == "pred" and has_predictions else aim.losses
    if (
        plan
        and max(aim.learning * removed[[k for k in counted if k != MODEL]].max(), aim.models * removed[MODEL])
        >= least_gain
    ):
        return None

    quantities = valuation.quantities
    parts = shares(quantities.weights * gains.now, quantities.weights @ gains.now) * (quantities.weights > 0)
    named = [
        k for k in ranked(parts)[:_MOST_NAMED] if parts[k] >= min(_NOTABLE, parts.max() / 2) and parts[k]
    ]
    stop = StopReport(
        left=menu.situation.left,
        least_gain=least_gain,
        gain=float(removed[PARAM]),
        gain_pred=float(removed[PRED]) if has_predictions else None,
        unknown={quantities.names[k]: round(float(parts[k]), 3) for k in named},
        remedies=[*_other_experiments(valuation, menu, candidates), *_direct_measurements(candidates, named)],
        explanation=[],
    )
    stop["explanation"] = _in_words(stop)
    return stop


def _in_words(stop: StopReport) -> list[str]:
    gains = f"{stop['gain']:.2%} of D_param"
    gains += "" if stop["gain_pred"] is None else f" and {stop['gain_pred']:.2%} of D_pred"
    lines = [
        f"Nothing more is worth buying: the {show(stop['left'])} left would remove about {gains} "
        f"(least-gain is {stop['least_gain']:g})."
    ]
    if unknown := ", ".join(f"{name} ({share:.0%})" for name, share in stop["unknown"].items()):
        lines.append(f"Still unknown, with their shares of D_param: {unknown}.")
    remedies = (f"{_REMEDIES[r['kind']].format(r['name'])} ({r['gain']:.0%})" for r in stop["remedies"])
    if telling := "; ".join(remedies):
        lines.append(f"What would tell, with about the share of D_param that it would remove: {telling}.")
    return lines


def _direct_measurements(candidates: Candidates, unknowns: list[int]) -> list[RemedyReport]:
    """Knowing one unknown removes from each other its squared correlation with it."""
    quantities = candidates.simulated.quantities
    points = candidates.simulated.particles.features[:, : len(quantities.names)]
    variances = points.var(axis=0) + 1e-300
    explained = (points[:, unknowns].T @ points / len(points)) ** 2 / variances[unknowns, None]
    gains = explained @ quantities.weights / (variances @ quantities.weights + 1e-300)
    return _best(
        [
            RemedyReport(kind="unknown", name=quantities.names[k], gain=float(gain))
            for k, gain in zip(unknowns, gains, strict=True)
        ]
    )


def _other_experiments(valuation: Valuation, menu: OpenMenu, candidates: Candidates) -> list[RemedyReport]:
    """Those on the menu that cannot be bought now, and readings of what no assay reads."""
    problem = valuation.problem
    affordable = set(menu.within(None)[0])
    barred = [e for e in problem.experiments.values() if e not in affordable and not e.free]
    tried = {"experiment": barred[:: 1 + len(barred) // _MOST_TRIED], "observable": list[Experiment]()}
    offered = {series.formula for e in problem.experiments.values() for series in e.series}
    plain = (s for e in candidates.experiments for s in e.series if s.noise.distribution == "normal")
    if len(valuation.rivals) == 1 and (like := next(plain, None)):
        for name, formula in problem.observables.items():
            if formula not in offered and len(tried["observable"]) < _MOST_TRIED:
                tried["observable"].append(
                    Experiment(name, 0, (replace(like, observable=name, formula=formula),), "")
                )
    remedies = []
    for kind, experiments in tried.items():
        if experiments:
            linear = valuation.linear(experiments, GROUP)
            after = linear.losses([(move,) for move in range(len(experiments))])[PARAM]
            gains = 1 - shares(after, linear.losses_now[PARAM]).mean(axis=1)
            remedies += _best(
                [
                    RemedyReport(kind=kind, name=e.id, gain=float(g))
                    for e, g in zip(experiments, gains, strict=True)
                ]
            )
    return remedies


def _best(remedies: list[RemedyReport]) -> list[RemedyReport]:
    notable = [remedy for remedy in remedies if remedy["gain"] >= _NOTABLE]
    return sorted(notable, key=lambda remedy: -remedy["gain"])[:_MOST_REMEDIES]
